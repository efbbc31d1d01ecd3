#include "core/combine_evidence.h"

#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof {

constexpr int64_t kGrain = 8192;

template <class T>
void combine_evidence(Context&, const T* reliable, const T* noisy, int64_t sources, int64_t count, Rule rule, T* out) {
  parallel_ranges(count, kGrain, [&](int64_t begin, int64_t end) {
    Vec<T> conflicts{}, results[kResults];
    for (int64_t i = begin; i < end; i += kLanes<T>) {
      const int lanes = lanes_before<T>(i, end);
      Belief<Vec<T>> belief;
      for (int64_t s = 0; s < sources; ++s) {
        belief.add(load(reliable + s * count + i, lanes), load(noisy + s * count + i, lanes));
      }
      belief.finish(rule, results);
      conflicts += belief.conflict;
      RP_UNROLL
      for (int result = 0; result < kResults; ++result) store(out + result * count + i, results[result], lanes);
    }
    if (std::isnan(sum_lanes(conflicts))) {
      throw std::invalid_argument("masses must not be negative or NaN, and reliable + noisy must not exceed 1");
    }
  });
}

template <class T>
void combine_evidence_backward(Context&, const T* reliable, const T* noisy, int64_t sources, int64_t count, Rule rule,
                               const T* upstream, T* reliable_grad, T* noisy_grad) {
  parallel_ranges(count, kGrain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; i += kLanes<T>) {
      const int lanes = lanes_before<T>(i, end);
      evidence_gradients<Vec<T>>(
          reliable, noisy, sources, rule, upstream, reliable_grad, noisy_grad,
          [&](const T* array, int64_t row) { return load(array + row * count + i, lanes); },
          [&](T* array, int64_t row, Vec<T> value) { store(array + row * count + i, value, lanes); });
    }
  });
}

RP_INSTANTIATE(combine_evidence);
RP_INSTANTIATE(combine_evidence_backward);

}  // namespace recproof
