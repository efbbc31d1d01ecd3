// Each lane has a matrix of its own, in double precision.
#include "core/symmetric.h"

#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof {
namespace {

using V = Vec<double>;
constexpr int L = kLanes<float>, W = kLanes<double>;

// The first `size` columns of a few rows, as a vector for each column.
class Columns {
 public:
  explicit Columns(int64_t size) : size_(size), vectors_(ceil_div(size, L) * L) {}
  V& operator[](int64_t col) { return vectors_[col]; }

  // The last row fills the spare lanes.
  void read(const float* from, int64_t stride, Span rows) {
    for (int64_t col = 0; col < size_; col += L) {
      V tiles[2][W];
      RP_UNROLL
      for (int lane = 0; lane < W; ++lane) {
        const float* row = from + std::min(rows.begin + lane, rows.end - 1) * stride;
        const auto halves = widen(load(row + col, lanes_before<float>(col, size_)));
        tiles[0][lane] = halves[0], tiles[1][lane] = halves[1];
      }
      for (int half = 0; half < 2; ++half)
        transpose(tiles[half]), std::copy_n(tiles[half], W, &vectors_[col + half * W]);
    }
  }

  void write(float* to, Span rows) const {
    for (int64_t col = 0; col < size_; col += W) {
      V tile[W];
      std::copy_n(&vectors_[col], W, tile), transpose(tile);
      for (int lane = 0; lane < rows.size(); ++lane) {
        Vec<float> narrow{};
        const HalfFloats values = __builtin_convertvector(tile[lane], HalfFloats);
        memcpy(&narrow, &values, sizeof values);
        store(to + (rows.begin + lane) * size_ + col, narrow, lanes_before<double>(col, size_));
      }
    }
  }

 private:
  int64_t size_;
  std::vector<V> vectors_;
};

// Calls body(rows, matrix, vector, other) for a vector's worth of rows at a time, with room for a triangle and two
// vectors.
template <class Body>
void parallel_lanes(Triangles shape, int64_t cost, Body body) {
  parallel_ranges(shape.count, W * grain_for(W * cost), [&](int64_t begin, int64_t end) {
    Columns matrix(shape.size()), vector(shape.side), other(shape.side);
    for (int64_t first = begin; first < end; first += W)
      body(Span{first, std::min(end, first + W)}, matrix, vector, other);
  });
}

// Calls visit(place, i, j) for each i <= j.
template <class Visit>
RP_HD void each_cell(int64_t side, Visit visit) {
  for (int64_t i = 0, place = 0; i < side; ++i) {
    for (int64_t j = i; j < side; ++j) visit(place++, i, j);
  }
}

}  // namespace

void symmetric_outer(Context&, Triangles shape, const float* vectors, float* out) {
  parallel_lanes(shape, 2 * shape.size(), [=](Span rows, Columns& matrix, Columns& x, Columns&) {
    x.read(vectors, shape.side, rows);
    each_cell(shape.side, [&](int64_t place, int64_t i, int64_t j) { matrix[place] = x[i] * x[j]; });
    matrix.write(out, rows);
  });
}

// Sweeping a symmetric matrix on every pivot in turn leaves the negative of its inverse (Goodnight, 1979).
void symmetric_inverse(Context&, Triangles shape, const float* matrices, int64_t stride, const double* diagonal,
                       float* out) {
  const int64_t side = shape.side;
  const auto place_of = [side](int64_t i, int64_t j) {
    return std::min(i, j) * (2 * side - std::min(i, j) - 1) / 2 + std::max(i, j);
  };
  parallel_lanes(shape, side * shape.size(), [=](Span rows, Columns& matrix, Columns& column, Columns& scaled) {
    matrix.read(matrices, stride, rows);
    for (int64_t k = 0; k < side; ++k) {
      const V inverse = 1 / (matrix[place_of(k, k)] + diagonal[k]);
      for (int64_t i = 0; i < side; ++i) column[i] = matrix[place_of(i, k)], scaled[i] = column[i] * inverse;
      each_cell(side, [&](int64_t place, int64_t i, int64_t j) { matrix[place] -= scaled[i] * column[j]; });
      for (int64_t i = 0; i < side; ++i) matrix[place_of(i, k)] = i == k ? -inverse : scaled[i];
    }
    for (int64_t place = 0; place < shape.size(); ++place) matrix[place] = -matrix[place];
    matrix.write(out, rows);
  });
}

void symmetric_product(Context&, Triangles shape, const float* matrices, const float* vectors, float* out) {
  parallel_lanes(shape, 2 * shape.size(), [=](Span rows, Columns& matrix, Columns& x, Columns& sums) {
    matrix.read(matrices, shape.size(), rows), x.read(vectors, shape.side, rows);
    for (int64_t i = 0; i < shape.side; ++i) sums[i] = V{};
    each_cell(shape.side, [&](int64_t place, int64_t i, int64_t j) {
      sums[i] += matrix[place] * x[j];
      if (i != j) sums[j] += matrix[place] * x[i];
    });
    sums.write(out, rows);
  });
}

}  // namespace recproof
