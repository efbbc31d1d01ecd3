// A loss over a vector of stored entries, shared by both masked losses.
#pragma once

#include "core/masked_loss.h"
#include "cpu/simd.h"

namespace recproof {

// Zeroes the lanes from `count` on, even where they hold NaN.
template <class T>
RP_HD Vec<T> first_lanes(Vec<T> v, int count) {
  return iota<T>() < T(count) ? v : Vec<T>{};
}

// The weights of `count` entries from `first`, and zero in the other lanes.
template <class T>
RP_HD Vec<T> entry_weights(const T* weights, int64_t first, int count) {
  return weights ? load(weights + first, count) : first_lanes<T>(splat<Vec<T>>(1), count);
}

template <class T>
RP_HD Vec<T> gather(const T* from, const int32_t* indices, int count) {
  if (count == kLanes<T>) {
    return [&]<size_t... L>(std::index_sequence<L...>)
               RP_INLINE { return Vec<T>{from[indices[L]]...}; }(std::make_index_sequence<kLanes<T>>{});
  }
#if RP_VECTOR_BYTES == 64
  if constexpr (sizeof(T) == 4) {
    return _mm512_mask_i32gather_ps(Vec<T>{}, (1u << count) - 1, __m512i(load(indices, count)), from, 4);
  }
#endif
  Vec<T> v{};
  RP_UNROLL
  for (int lane = 0; lane < kLanes<T>; ++lane) v[lane] = lane < count ? from[indices[lane]] : 0;
  return v;
}

}  // namespace recproof
