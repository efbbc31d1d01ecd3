#include "core/nmf.h"

#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof {
namespace {

constexpr int L = kLanes<float>;
// Unused factors shrink geometrically. Below this they become 0, before their products turn denormal and slow.
constexpr float kNegligible = 1e-15f;

struct Side {
  Pattern ratings;
  const float *values, *weights, *own, *other;
  int64_t width;
  float penalty;
  float* out;
};

// N is the number of vectors in a row of factors, or 0 when their sums are too many for the registers.
template <int N, bool Weighted>
void update_rows(const Side side, int64_t begin, int64_t end) {
  const int64_t width = N ? N * L : side.width;
  float local[2 * L * std::max(N, 1)];
  std::vector<float> spilled(N ? 0 : 2 * width);
  float* __restrict wanted = N ? local : spilled.data();
  float* __restrict predicted = wanted + width;
  for (int64_t r = begin; r < end; ++r) {
    const float* own = side.own + r * width;
    const Span row = side.ratings.row(r);
    float mass = Weighted ? 0 : row.size();
    RP_UNROLL
    for (int64_t f = 0; f < 2 * width; f += L) store(wanted + f, Vec<float>{});
    for (int64_t p = row.begin; p < row.end; ++p) {
      const float* other = side.other + side.ratings.indices[p] * width;
      Vec<float> products = load(own) * load(other);
      RP_UNROLL
      for (int64_t f = L; f < width; f += L) products += load(own + f) * load(other + f);
      const float weight = Weighted ? side.weights[p] : 1;
      const float value = weight * side.values[p], prediction = weight * sum_lanes(products);
      if (Weighted) mass += weight;
      RP_UNROLL
      for (int64_t f = 0; f < width; f += L) {
        store(wanted + f, load(wanted + f) + value * load(other + f));
        store(predicted + f, load(predicted + f) + prediction * load(other + f));
      }
    }
    RP_UNROLL
    for (int64_t f = 0; f < width; f += L) {
      const Vec<float> old = load(own + f), divisor = load(predicted + f) + side.penalty * mass * old;
      const Vec<float> updated = divisor == 0 ? 0 : old * load(wanted + f) / divisor;
      store(side.out + r * width + f, updated < kNegligible ? 0 : updated);
    }
  }
}

}  // namespace

void nmf_update(Context&, Pattern ratings, const float* values, const float* weights, const float* own,
                const float* other, int64_t width, float penalty, float* out) {
  const Side side{ratings, values, weights, own, other, width, penalty, out};
  auto* update = weights ? update_rows<0, true> : update_rows<0, false>;
  if (constexpr int kMost = 4; width <= kMost * L) {
    with_count<kMost>(width / L, [&]<int N>() { update = weights ? update_rows<N, true> : update_rows<N, false>; });
  }
  parallel_ranges(ratings.rows, grain_for((ratings.mean_row_size() + 1) * width),
                  [&](int64_t begin, int64_t end) { update(side, begin, end); });
}

}  // namespace recproof
