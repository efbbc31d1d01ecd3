// The two inner loops of the sparse-dense products, for a warp whose first `count` lanes each hold one entry.
#pragma once

#include "cuda/pack.cuh"
#include "cuda/reduce.cuh"

namespace recproof {

// Each of those lanes gets a[a_row] . b[b_row] for its own two rows. Eight lanes share an entry, so that one load
// covers a 128-byte line, and two entries are in flight per group.
template <class T, int V>
RP_DEVICE T warp_row_dots(const T* __restrict__ a, int32_t a_row, const T* __restrict__ b, int32_t b_row, int count,
                          int64_t width) {
  const int lane = lane_id(), group = lane / 8;
  T result = 0;
  for (int first = 0; first < count; first += 8) {
    const T *x[2], *y[2];
    T sums[2] = {};
    RP_UNROLL
    for (int n = 0; n < 2; ++n) {
      const int entry = lesser(first + 4 * n + group, count - 1);
      x[n] = a + __shfl_sync(kWarpMask, a_row, entry) * width;
      y[n] = b + __shfl_sync(kWarpMask, b_row, entry) * width;
    }
    RP_UNROLL_BY(2)
    for (int col = lane % 8 * V; col < width; col += 8 * V) {
      RP_UNROLL
      for (int n = 0; n < 2; ++n) sums[n] = Pack<T, V>::load(x[n] + col).dot(Pack<T, V>::load(y[n] + col), sums[n]);
    }
    // The lower half of each group goes on with the first sum and the upper half with the second.
    const bool upper = lane & 4;
    const T sum = warp_sum((upper ? sums[1] : sums[0]) + __shfl_xor_sync(kWarpMask, upper ? sums[0] : sums[1], 4), 4);
    const T own = __shfl_sync(kWarpMask, sum, lane % 4 * 8 + (lane & 4));
    if (group * 8 == first) result = own;
  }
  return result;
}

// out (+)= the sum over those lanes of factor * dense[row], in the strip of 32 V columns that begins at `strip`.
template <class T, int V, int InFlight>
RP_DEVICE void warp_weighted_strip(int32_t row, T factor, int count, const T* __restrict__ dense, int64_t width,
                                   int64_t strip, bool add, T* out) {
  const int64_t col = strip + lane_id() * V;
  const bool inside = col < width;
  Pack<T, V> sum = add && inside ? Pack<T, V>::load(out + col) : Pack<T, V>{};
  for (int first = 0; first < count; first += InFlight) {
    Pack<T, V> rows[InFlight] = {};
    RP_UNROLL
    for (int n = 0; n < InFlight; ++n) {
      const T* from = dense + __shfl_sync(kWarpMask, row, first + n) * width + col;
      if (inside && first + n < count) rows[n] = Pack<T, V>::load(from);
    }
    RP_UNROLL
    for (int n = 0; n < InFlight; ++n) sum.add(rows[n], __shfl_sync(kWarpMask, factor, lesser(first + n, count - 1)));
  }
  if (inside) sum.store(out + col);
}

// The same in all columns.
template <class T, int V>
RP_DEVICE void warp_weighted_rows(int32_t row, T factor, int count, const T* __restrict__ dense, int64_t width,
                                  bool add, T* out) {
  for (int64_t strip = 0; strip < width; strip += 32 * V) {
    warp_weighted_strip<T, V, 4>(row, factor, count, dense, width, strip, add, out);
  }
}

}  // namespace recproof
