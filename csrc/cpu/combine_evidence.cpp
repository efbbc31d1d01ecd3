#include "core/combine_evidence.h"

#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof {

constexpr int64_t kGrain = 8192;

template <class T>
void combine_evidence(Context&, const T* reliable, const T* noisy, int64_t sources, int64_t count, Rule rule, T* out) {
  parallel_ranges(count, kGrain, [&](int64_t begin, int64_t end) {
    Vec<T> conflicts{};
    const auto combine = [&, reliable, noisy, sources, count, rule, out](int64_t i, auto... lanes) RP_INLINE {
      // The arrays are too many for the processor to follow them all.
      const auto ahead = [i](const T* array) RP_INLINE { return __builtin_prefetch(array + i + 128), array + i; };
      Belief<Vec<T>> belief;
      for (int64_t s = 0; s < sources; ++s) {
        belief.add(load(ahead(reliable + s * count), lanes...), load(ahead(noisy + s * count), lanes...));
      }
      Vec<T> results[kResults];
      belief.finish(rule, results);
      conflicts += belief.conflict;
      RP_UNROLL
      for (int result = 0; result < kResults; ++result) {
        ahead(out + result * count);
        store(out + result * count + i, results[result], lanes...);
      }
    };
    int64_t i = begin;
    for (; i + kLanes<T> <= end; i += kLanes<T>) combine(i);
    if (i < end) combine(i, static_cast<int>(end - i));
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
