// Elementary functions on "lanes": a scalar on the device, a whole vector on the CPU. Compilers leave libm calls
// scalar, so single precision uses series that need only arithmetic and bit operations.
#pragma once

#include <cmath>
#include <cstring>
#include <type_traits>

#include "core/common.h"

namespace recproof {

// The operations that scalars and vectors spell differently. cpu/simd.h adds the vector types.
template <class F>
struct Lanes;

template <>
struct Lanes<float> {
  using Scalar = float;
  using Bits = uint32_t;
  using Int = int32_t;
  static RP_HD float from_int(Int x) { return static_cast<float>(x); }
  static RP_HD float sqrt(float x) { return sqrtf(x); }
  // a * b + c, rounded as its vector form rounds it, whatever the compiler would have contracted.
  static RP_HD float multiply_add(float a, float b, float c) {
#if defined(__CUDA_ARCH__) || defined(__FP_FAST_FMAF)
    return fmaf(a, b, c);
#else
    return a * b + c;
#endif
  }
  static RP_HD void multiply_wide(Bits a, uint32_t b, Bits& high, Bits& low) {
    const uint64_t product = static_cast<uint64_t>(a) * b;
    high = static_cast<Bits>(product >> 32);
    low = static_cast<Bits>(product);
  }
};

template <>
struct Lanes<double> {
  using Scalar = double;
  static RP_HD double sqrt(double x) { return ::sqrt(x); }
  static RP_HD double exp(double x) { return ::exp(x); }
  static RP_HD double log1p(double x) { return ::log1p(x); }
};

template <class F>
using Scalar = typename Lanes<F>::Scalar;
template <class F>
constexpr bool kSingle = std::is_same_v<Scalar<F>, float>;

template <class To, class From>
RP_HD To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// `value` in every lane.
template <class F>
RP_HD F splat(Scalar<F> value) {
  return value - F{};
}

template <class F>
RP_HD F magnitude(F x) {
  return x < 0 ? -x : x;
}

// log(x) for positive normal x. With x = 2^e m and m near 1, log m = 2 atanh((m - 1) / (m + 1)).
template <class F>
RP_HD F log_positive(F x) {
  using Int = typename Lanes<F>::Int;
  constexpr int32_t kSqrtHalf = 0x3f3504f3;
  const Int shifted = bit_cast<Int>(x) - kSqrtHalf;
  const F m = bit_cast<F>((shifted & 0x007fffff) + kSqrtHalf);
#ifdef __CUDA_ARCH__
  const F s = __fdividef(m - 1, m + 1);
#else
  const F s = (m - 1) / (m + 1);
#endif
  const F q = s * s;
  const F series = 2 + q * (2.f / 3 + q * (2.f / 5 + q * (2.f / 7 + q * (2.f / 9))));
  return Lanes<F>::from_int(shifted >> 23) * 0.69314718f + s * series;
}

// Splits exp(x) into power * (1 + rest), for |x| <= 87.
template <class F>
RP_HD void split_exp(F x, F& power, F& rest) {
  using Bits = typename Lanes<F>::Bits;
  constexpr float kRound = 12582912.f;  // 1.5 * 2^23: adding it leaves the nearest integer in the low bits
  const F shifted = x * 1.44269504f + kRound;
  const F n = shifted - kRound;
  const F r = (x - n * 0.693359375f) + n * 2.12194440e-4f;  // log 2 in two parts, the first exact
  power = bit_cast<F>((bit_cast<Bits>(shifted) + 127) << 23);
  rest = r + r * r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720)))));
}

// exp(x) for x <= 0.
template <class F>
RP_HD F exp_negative(F x) {
  if constexpr (kSingle<F>) {
    F power, rest;
    split_exp(x < -87 ? splat<F>(-87) : x, power, rest);
    return power + power * rest;
  } else {
    return Lanes<F>::exp(x);
  }
}

// exp(x) - 1 for 0 <= x <= 87, accurate near 0.
template <class F>
RP_HD F expm1_positive(F x) {
  F power, rest;
  split_exp(x, power, rest);
  return (power - 1) + power * rest;
}

// log(1 + x) for 0 <= x <= 1.
template <class F>
RP_HD F log1p_unit(F x) {
  if constexpr (kSingle<F>) {
    const F sum = 1 + x;
    return log_positive(sum) + (x - (sum - 1)) / sum;
  } else {
    return Lanes<F>::log1p(x);
  }
}

// sin(x) for |x| <= pi / 2.
template <class F>
RP_HD F sin_quadrant(F x) {
  const F q = x * x;
  return x + x * q * (-1.f / 6 + q * (1.f / 120 + q * (-1.f / 5040 + q * (1.f / 362880 + q * (-1.f / 39916800)))));
}

}  // namespace recproof
