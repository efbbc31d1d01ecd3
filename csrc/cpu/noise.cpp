#include "core/noise.h"

#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof {
namespace {

using Floats = Vec<float>;
constexpr int L = kLanes<float>, kTogether = kRegisters / 8;
constexpr int64_t kGrain = 2048;  // divides 2^32, so the lanes of a vector share the counter's high word

RP_HD Vec<uint32_t> counters(int64_t first) { return iota<uint32_t>() + static_cast<uint32_t>(first); }

struct SourceSums {
  double of[kSources];

  void operator+=(const SourceSums& other) {
    for (int k = 0; k < kSources; ++k) of[k] += other.of[k];
  }
};

}  // namespace

void mixture_noise(Context&, Noise noise, const float* weights, int64_t count, float* out) {
  parallel_ranges(count, kGrain, [&](int64_t begin, int64_t end) {
    const NoiseSampler sampler(noise);
    const float w[kSources] = {weights[0], weights[1], weights[2], weights[3]};
    for (int64_t i = begin; i < end; i += kTogether * L) {
      Floats mixed[kTogether] = {};
      sampler.draw<Floats, kTogether>(counters(i), L, i >> 32,
                                      [&](int n, int k, Floats z) RP_INLINE { mixed[n] += w[k] * z; });
      RP_UNROLL
      for (int n = 0; n < kTogether; ++n) {
        if (i + n * L < end) store(out + i + n * L, mixed[n], lanes_before<float>(i + n * L, end));
      }
    }
  });
}

void mixture_noise_backward(Context&, Noise noise, const float* grad, int64_t count, float* weights_grad) {
  const SourceSums total = parallel_sum(count, kGrain, [&](int64_t begin, int64_t end) {
    const NoiseSampler sampler(noise);
    Floats sums[kSources] = {};
    for (int64_t i = begin; i < end; i += kTogether * L) {
      sampler.draw<Floats, kTogether>(counters(i), L, i >> 32, [&](int n, int k, Floats z) RP_INLINE {
        const int64_t first = std::min(i + n * L, end);
        sums[k] += z * load(grad + first, lanes_before<float>(first, end));
      });
    }
    return SourceSums{{sum_lanes(sums[0]), sum_lanes(sums[1]), sum_lanes(sums[2]), sum_lanes(sums[3])}};
  });
  std::copy_n(total.of, kSources, weights_grad);
}

void philox_words(Context&, int64_t key, int64_t count, int32_t* words) {
  for (int64_t first = 0; first < count; first += L) {
    const int values = 4 * lanes_before<float>(first, count);
    Vec<uint32_t> state[4] = {};
    for (int v = 0; v < values; ++v) state[v % 4][v / 4] = words[4 * first + v];
    philox<Floats>(state, key);
    for (int v = 0; v < values; ++v) words[4 * first + v] = state[v % 4][v / 4];
  }
}

}  // namespace recproof
