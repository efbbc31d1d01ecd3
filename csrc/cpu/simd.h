// Vectors as wide as the level this file is compiled for. GCC's vector extensions give the arithmetic on every
// processor; the few operations that they cannot spell have an x86 form and a portable one.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "core/math.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
#define RP_VECTOR_BYTES 64
#define RP_X86(name) _mm512_##name
#elif defined(__AVX2__)
#define RP_VECTOR_BYTES 32
#define RP_X86(name) _mm256_##name
#else
#define RP_VECTOR_BYTES 16
#ifdef __SSE2__
#define RP_X86(name) _mm_##name
#endif
#endif

#define RP_INLINE __attribute__((always_inline))

namespace recproof {

template <class T, int Bytes = RP_VECTOR_BYTES>
struct VectorOf {
  typedef T type __attribute__((vector_size(Bytes)));
};
template <class T>
using Vec = typename VectorOf<T>::type;
// Integers in as many lanes as Vec<T> has.
template <class T>
using Whole = Vec<std::conditional_t<sizeof(T) == 4, int32_t, int64_t>>;
template <class T>
constexpr int kLanes = RP_VECTOR_BYTES / sizeof(T);
constexpr int kRegisters = RP_VECTOR_BYTES == 64 ? 32 : 16;

// 0, 1, 2, ...
template <class T>
RP_HD Vec<T> iota() {
  Vec<T> v{};
  for (int lane = 0; lane < kLanes<T>; ++lane) v[lane] = lane;
  return v;
}

template <class V, class Function>
RP_HD V map_lanes(V v, Function function) {
  for (size_t lane = 0; lane < sizeof v / sizeof v[0]; ++lane) v[lane] = function(v[lane]);
  return v;
}

template <>
struct Lanes<Vec<float>> {
  using Scalar = float;
  using Bits = Vec<uint32_t>;
  using Int = Vec<int32_t>;
  static RP_HD Vec<float> from_int(Int x) { return __builtin_convertvector(x, Vec<float>); }
  static RP_HD Vec<float> multiply_add(Vec<float> a, Vec<float> b, Vec<float> c) {
#ifdef __FMA__
    return RP_X86(fmadd_ps)(a, b, c);
#else
    return a * b + c;
#endif
  }
#ifdef RP_X86
  static RP_HD Vec<float> sqrt(Vec<float> x) { return RP_X86(sqrt_ps)(x); }
  static RP_HD void multiply_wide(Bits a, uint32_t b, Bits& high, Bits& low) {
    using Wide = Vec<long long>;
    const Wide factor = Wide{} + b;
    const Bits even = Bits(RP_X86(mul_epu32)(Wide(a), factor));
    const Bits odd = Bits(RP_X86(mul_epu32)(RP_X86(srli_epi64)(Wide(a), 32), factor));
#if RP_VECTOR_BYTES == 64
    low = Bits(_mm512_mask_shuffle_epi32(Wide(even), 0xAAAA, Wide(odd), _MM_PERM_CCAA));
    high = Bits(_mm512_mask_shuffle_epi32(Wide(odd), 0x5555, Wide(even), _MM_PERM_DDBB));
#else
    [&]<size_t... L>(std::index_sequence<L...>) RP_INLINE {
      low = __builtin_shufflevector(even, odd, (L % 2 ? kLanes<float> + L - 1 : L)...);
      high = __builtin_shufflevector(even, odd, (L % 2 ? kLanes<float> + L : L + 1)...);
    }(std::make_index_sequence<kLanes<float>>{});
#endif
  }
#else
  static RP_HD Vec<float> sqrt(Vec<float> x) { return map_lanes(x, Lanes<float>::sqrt); }
  static RP_HD void multiply_wide(Bits a, uint32_t b, Bits& high, Bits& low) {
    using Wide = VectorOf<uint64_t, 2 * RP_VECTOR_BYTES>::type;
    high = __builtin_convertvector(__builtin_convertvector(a, Wide) * b >> 32, Bits);
    low = a * b;
  }
#endif
};

template <>
struct Lanes<Vec<double>> {
  using Scalar = double;
  static RP_HD Vec<double> sqrt(Vec<double> x) { return map_lanes(x, Lanes<double>::sqrt); }
  static RP_HD Vec<double> exp(Vec<double> x) { return map_lanes(x, Lanes<double>::exp); }
  static RP_HD Vec<double> log1p(Vec<double> x) { return map_lanes(x, Lanes<double>::log1p); }
};

template <class T>
RP_HD Vec<T> load(const T* from) {
  Vec<T> v;
  memcpy(&v, from, sizeof v);
  return v;
}

template <class T>
RP_HD void store(T* to, Vec<T> v) {
  memcpy(to, &v, sizeof v);
}

// The first `count` lanes, at most a whole vector; the others read as zero and their memory is not touched.
template <class T>
RP_HD Vec<T> load(const T* from, int count) {
#if RP_VECTOR_BYTES == 64
  return Vec<T>(_mm512_maskz_loadu_epi32((1u << count * (sizeof(T) / 4)) - 1, from));
#elif RP_VECTOR_BYTES == 32
  return Vec<T>(_mm256_maskload_ps(reinterpret_cast<const float*>(from), __m256i(iota<T>() < T(count))));
#else
  if (count == kLanes<T>) return load(from);
  Vec<T> v{};
  for (int lane = 0; lane < kLanes<T> - 1; ++lane) v[lane] = lane < count ? from[lane] : 0;
  return v;
#endif
}

template <class T>
RP_HD void store(T* to, Vec<T> v, int count) {
#if RP_VECTOR_BYTES == 64
  _mm512_mask_storeu_epi32(to, (1u << count * (sizeof(T) / 4)) - 1, __m512i(v));
#else
  if (count == kLanes<T>) return store(to, v);
#if RP_VECTOR_BYTES == 32
  _mm256_maskstore_ps(reinterpret_cast<float*>(to), __m256i(iota<T>() < T(count)), __m256(v));
#else
  for (int lane = 0; lane < count; ++lane) to[lane] = v[lane];
#endif
#endif
}

// How many lanes a vector at `position` has before `end`.
template <class T>
RP_HD int lanes_before(int64_t position, int64_t end) {
  return static_cast<int>(std::min<int64_t>(kLanes<T>, end - position));
}

// Bit l is set where a[l] > b[l].
template <class T>
RP_HD uint32_t greater_bits(Vec<T> a, Vec<T> b) {
#if RP_VECTOR_BYTES == 64
  if constexpr (std::is_same_v<T, float>) return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ);
  if constexpr (std::is_same_v<T, double>) return _mm512_cmp_pd_mask(a, b, _CMP_GT_OQ);
#elif defined(RP_X86)
  if constexpr (std::is_same_v<T, float>) return RP_X86(movemask_ps)(Vec<float>(a > b));
  if constexpr (std::is_same_v<T, double>) return RP_X86(movemask_pd)(Vec<double>(a > b));
#endif
  uint32_t bits = 0;
  for (int lane = 0; lane < kLanes<T>; ++lane) bits |= uint32_t{a[lane] > b[lane]} << lane;
  return bits;
}

// The lower (Half = 0) or upper half of a vector.
template <int Half, class V>
RP_HD auto half(V v) {
  constexpr size_t kCount = sizeof v / sizeof v[0] / 2;
  return [&]<size_t... L>(std::index_sequence<L...>) RP_INLINE {
    return __builtin_shufflevector(v, v, (Half * kCount + L)...);
  }(std::make_index_sequence<kCount>{});
}

template <class V>
RP_HD auto sum_lanes(V v) {
  if constexpr (sizeof v == 2 * sizeof v[0]) {
    return v[0] + v[1];
  } else {
    return sum_lanes(half<0>(v) + half<1>(v));
  }
}

using HalfFloats = VectorOf<float, RP_VECTOR_BYTES / 2>::type;

RP_HD Vec<double> to_double(HalfFloats v) {
#if RP_VECTOR_BYTES > 16  // GCC 12 would convert in pieces, through the stack
  return RP_X86(cvtps_pd)(v);
#else
  return __builtin_convertvector(v, Vec<double>);
#endif
}

// The lanes in double precision, in one vector or two.
RP_HD auto widen(Vec<double> v) { return std::array{v}; }
RP_HD auto widen(Vec<float> v) { return std::array{to_double(half<0>(v)), to_double(half<1>(v))}; }

// widen(load(from)), without the step of splitting a register.
RP_HD auto load_wide(const double* from) { return widen(load(from)); }
RP_HD auto load_wide(const float* from) {
  HalfFloats low, high;
  memcpy(&low, from, sizeof low), memcpy(&high, from + kLanes<double>, sizeof high);
  return std::array{to_double(low), to_double(high)};
}

// Transposes a square of N vectors with N lanes, by interleaving its halves log2(N) times.
template <class V, size_t N>
RP_HD void transpose(V (&tile)[N]) {
  [&]<size_t... L>(std::index_sequence<L...>) RP_INLINE {
    RP_UNROLL
    for (size_t round = 1; round < N; round *= 2) {
      const V old[] = {tile[L]...};
      RP_UNROLL
      for (size_t n = 0; n < N / 2; ++n) {
        tile[2 * n] = __builtin_shufflevector(old[n], old[n + N / 2], (L / 2 + L % 2 * N)...);
        tile[2 * n + 1] = __builtin_shufflevector(old[n], old[n + N / 2], (N / 2 + L / 2 + L % 2 * N)...);
      }
    }
  }(std::make_index_sequence<N>{});
}

// A running sum of vectors, kept in double precision.
struct WideSum {
  Vec<double> lanes{};

  RP_HD void add(Vec<double> v) { lanes += v; }
  RP_HD void add(Vec<float> v) { add(widen(v)); }
  RP_HD void add(const std::array<Vec<double>, 1>& whole) { lanes += whole[0]; }
  RP_HD void add(const std::array<Vec<double>, 2>& halves) { lanes += halves[0] + halves[1]; }
  RP_HD double total() const { return sum_lanes(lanes); }
};

// Calls function.template operator()<N>() with N = count, for 1 <= count <= Most, so that N vectors can live in
// registers.
template <int Most, class Function>
RP_HD void with_count(int count, Function function) {
  if constexpr (Most > 1) {
    if (count < Most) return with_count<Most - 1>(count, function);
  }
  function.template operator()<Most>();
}

}  // namespace recproof
