// The two inner loops of every sparse-dense product, over the rows of a dense array that an index list picks.
#pragma once

#include "cpu/simd.h"

namespace recproof {

// out (+)= sum over e of factors[e] * dense[picks[e]]. A strip of the sum stays in registers for the whole list.
template <class T>
void weighted_rows(const int32_t* picks, const T* factors, int64_t count, const T* dense, int64_t width, bool add,
                   T* out) {
  constexpr int L = kLanes<T>, kStrip = 8;
  for (int64_t col = 0; col < width; col += kStrip * L) {
    const int size = std::min<int64_t>(kStrip * L, width - col);
    with_count<kStrip>((size + L - 1) / L, [&]<int N>() RP_INLINE {
      const int last = size - (N - 1) * L;
      const auto part = [&](const T* row, int v)
                            RP_INLINE { return v < N - 1 ? load(row + col + v * L) : load(row + col + v * L, last); };
      // Narrow strips keep two sums, or each addition would wait for the one before.
      constexpr int kSums = N <= 4 ? 2 : 1;
      Vec<T> sums[kSums][N] = {};
      const auto take = [&](int64_t e, Vec<T>(&sum)[N]) RP_INLINE {
        const T* row = dense + picks[e] * width;
        RP_UNROLL
        for (int v = 0; v < N; ++v) sum[v] += factors[e] * part(row, v);
      };
      int64_t e = 0;
      for (; e + kSums <= count; e += kSums) {
        RP_UNROLL
        for (int s = 0; s < kSums; ++s) take(e + s, sums[s]);
      }
      if (e < count) take(e, sums[0]);
      RP_UNROLL
      for (int v = 0; v < N; ++v) {
        Vec<T> sum = kSums == 2 ? sums[0][v] + sums[kSums - 1][v] : sums[0][v];
        if (add) sum += part(out, v);
        v < N - 1 ? store(out + col + v * L, sum) : store(out + col + v * L, sum, last);
      }
    });
  }
}

// out[e] = dense[picks[e]] . vector
template <class T>
void row_dots(const int32_t* picks, int64_t count, const T* dense, const T* vector, int64_t width, T* out) {
  constexpr int L = kLanes<T>, kTogether = 4;
  for (int64_t e = 0; e < count; e += kTogether) {
    with_count<kTogether>(std::min<int64_t>(kTogether, count - e), [&]<int N>() RP_INLINE {
      const T* rows[N];
      Vec<T> sums[N] = {};
      RP_UNROLL
      for (int n = 0; n < N; ++n) rows[n] = dense + picks[e + n] * width;
      int64_t col = 0;
      for (; col + L <= width; col += L) {
        const Vec<T> x = load(vector + col);
        RP_UNROLL
        for (int n = 0; n < N; ++n) sums[n] += x * load(rows[n] + col);
      }
      if (col < width) {
        const Vec<T> x = load(vector + col, width - col);
        RP_UNROLL
        for (int n = 0; n < N; ++n) sums[n] += x * load(rows[n] + col, width - col);
      }
      RP_UNROLL
      for (int n = 0; n < N; ++n) out[e + n] = sum_lanes(sums[n]);
    });
  }
}

}  // namespace recproof
