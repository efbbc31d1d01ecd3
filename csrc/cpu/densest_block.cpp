#include "core/densest_block.h"

#include <limits>
#include <numeric>
#include <vector>

#include "cpu/parallel.h"

namespace recproof {
namespace {

// A tournament tree over the nodes. A degree that falls seldom wins a match, so most updates stop at once.
class Degrees {
 public:
  static constexpr int64_t kGone = std::numeric_limits<int64_t>::max();

  explicit Degrees(std::vector<int64_t> degrees) : degrees_(std::move(degrees)), winners_(2 * degrees_.size()) {
    std::iota(winners_.begin() + degrees_.size(), winners_.end(), 0);
    for (int64_t match = degrees_.size() - 1; match > 0; --match) play(match);
  }
  int64_t least() const { return winners_[1]; }
  int64_t operator[](int64_t node) const { return degrees_[node]; }

  void lower(int64_t node, int64_t by) {
    if (degrees_[node] == kGone) return;
    degrees_[node] -= by;
    for (int64_t match = (degrees_.size() + node) / 2; match > 0 && !beats(winners_[match], node); match /= 2) {
      winners_[match] = node;
    }
  }
  void remove(int64_t node) {
    degrees_[node] = kGone;
    for (int64_t match = (degrees_.size() + node) / 2; match > 0; match /= 2) play(match);
  }

 private:
  bool beats(int64_t a, int64_t b) const { return degrees_[a] < degrees_[b] + (a < b && degrees_[b] != kGone); }
  void play(int64_t match) {
    const uint32_t a = winners_[2 * match], b = winners_[2 * match + 1];
    winners_[match] = beats(b, a) ? b : a;
  }

  std::vector<int64_t> degrees_;
  std::vector<uint32_t> winners_;
};

}  // namespace

void densest_block(Context&, Pattern matrix, Pattern transposed, const int64_t* weights, uint8_t* inside,
                   double* density) {
  const int64_t rows = matrix.rows, nodes = rows + matrix.cols;
  std::vector<int64_t> start(nodes), order(nodes);
  int64_t total = 0, best = nodes;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t p = matrix.indptr[row]; p < matrix.indptr[row + 1]; ++p) start[row] += weights[matrix.indices[p]];
    total += start[row];
  }
  for (int64_t col = 0; col < matrix.cols; ++col) start[rows + col] = weights[col] * transposed.row(col).size();

  Degrees degrees(std::move(start));
  *density = 0;
  for (int64_t gone = 0; gone < nodes; ++gone) {
    check_interrupt();
    if (const double now = static_cast<double>(total) / (nodes - gone); now > *density) *density = now, best = gone;
    const int64_t node = order[gone] = degrees.least();
    total -= degrees[node];
    degrees.remove(node);
    if (node < rows) {
      for (int64_t p = matrix.indptr[node]; p < matrix.indptr[node + 1]; ++p) {
        degrees.lower(rows + matrix.indices[p], weights[matrix.indices[p]]);
      }
    } else {
      const Span raters = transposed.row(node - rows);
      for (int64_t p = raters.begin; p < raters.end; ++p) degrees.lower(transposed.indices[p], weights[node - rows]);
    }
  }
  for (int64_t gone = 0; gone < nodes; ++gone) inside[order[gone]] = gone >= best;
}

}  // namespace recproof
