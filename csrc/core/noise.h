// MDM-GANSA's Eq. 16: a weighted sum of normal, uniform, Laplace and t noise. Element i takes all its randomness
// from the Philox counter (i, 0), so it does not depend on who computes it.
#pragma once

#include "core/philox.h"

namespace recproof {

constexpr int kSources = 4;

struct Noise {
  const int64_t* key;  // added to `seed` when not null, so that a seed can live on the device
  int64_t seed;
  float mean, std, low, high, df;

  RP_HD uint64_t philox_key() const { return static_cast<uint64_t>(seed) + (key ? *key : 0); }
};

// The constants of one call.
struct NoiseSampler {
  uint64_t key;
  float mean, low, normal_square, uniform_step, laplace_scale, t_square, t_rate;

  RP_HD explicit NoiseSampler(const Noise& noise)
      : key(noise.philox_key()),
        mean(noise.mean),
        low(noise.low),
        normal_square(2 * noise.std * noise.std),
        uniform_step((noise.high - noise.low) * 0x1p-23f),
        laplace_scale(noise.std * 0.70710678f),
        t_square(noise.std * noise.std * (noise.df - 2)),
        t_rate(2 / noise.df) {}

  // Source k of an element, from its four random words. The top 24 bits of each word drive one source (the uniform
  // gives one of its bits to the Laplace sign), and the four low bytes make two angles. The normal is Box-Muller; t is
  // its polar analog (Bailey 1994), without rejection.
  template <class F>
  RP_HD F source(int k, const typename Lanes<F>::Bits (&words)[4], F exponential) const {
    using Bits = typename Lanes<F>::Bits;
    if (k == 0) return mean + Lanes<F>::sqrt(normal_square * exponential) * sine<F>(words[0], words[1]);
    if (k == 1) return low + uniform_step * (to_float<F>(words[1] >> 9) + 0.5f);
    if (k == 2) return mean + bit_cast<F>(bit_cast<Bits>(laplace_scale * exponential) ^ (words[1] >> 8 << 31));
    return mean + Lanes<F>::sqrt(t_square * expm1_positive(t_rate * exponential)) * sine<F>(words[2], words[3]);
  }

  // Calls take(n, k, value) with each source of N elements, or vectors of them, whose counters are `first`,
  // `first + step`, ... Each stage runs for all N before the next, so that their long chains overlap.
  template <class F, int N, class Take>
  RP_HD void draw(typename Lanes<F>::Bits first, uint32_t step, uint32_t counter_high, Take take) const {
    using Bits = typename Lanes<F>::Bits;
    Bits words[N][4] = {};
    RP_UNROLL
    for (int n = 0; n < N; ++n) words[n][0] = first + n * step, words[n][1] += counter_high;
    philox_each<F, N>(words, key);
    F exponentials[kSources][N];
    RP_UNROLL
    for (int k = kSources - 1; k >= 0; --k) {
      RP_UNROLL
      for (int n = 0; n < N; ++n) exponentials[k][n] = exponential<F>(words[n][k]);
    }
    RP_UNROLL
    for (int k = kSources - 1; k >= 0; --k) {
      RP_UNROLL
      for (int n = 0; n < N; ++n) take(n, k, source<F>(k, words[n], exponentials[k][n]));
    }
  }

 private:
  template <class F>
  static RP_HD F to_float(typename Lanes<F>::Bits small) {
    return Lanes<F>::from_int(bit_cast<typename Lanes<F>::Int>(small));
  }
  template <class F>
  static RP_HD F exponential(typename Lanes<F>::Bits word) {
    return -log_positive(to_float<F>((word >> 8) + 1) * 0x1p-24f);
  }
  // The sine of a uniform angle has the same law over half a turn as over a whole one.
  template <class F>
  static RP_HD F sine(typename Lanes<F>::Bits a, typename Lanes<F>::Bits b) {
    return sin_quadrant((to_float<F>((a & 255) << 8 | (b & 255)) - 32767.5f) * (3.14159265f / 65536));
  }
};

void mixture_noise(Context& context, Noise noise, const float* weights, int64_t count, float* out);

// weights_grad[k] = sum over i of grad[i] * source k of element i.
void mixture_noise_backward(Context& context, Noise noise, const float* grad, int64_t count, float* weights_grad);

// Turns `count` counters of four words into their random words, in place. Known-answer tests use it.
void philox_words(Context& context, int64_t key, int64_t count, int32_t* words);

}  // namespace recproof
