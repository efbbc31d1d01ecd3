// The two inner loops of every sparse-dense product, over the rows of a dense array that an index list picks.
#pragma once

#include "cpu/strips.h"

namespace recproof {

// out (+)= the sum over these entries e of factors[e] * dense[picks[e]], where both point at the strip. Unless `soon`
// is null, the row soon[e] is fetched meanwhile.
template <class T, int N>
RP_HD void weighted_strip(Strip<T, N> strip, const int32_t* picks, const T* factors, Span entries, const T* dense,
                          int64_t width, bool add, T* out, const int32_t* soon) {
  // Narrow strips keep two sums, or each addition would wait for the one before.
  constexpr int kSums = N <= 4 ? 2 : 1;
  Vec<T> sums[kSums][N] = {};
  const auto take = [&](int64_t e, Vec<T>(&sum)[N]) RP_INLINE {
    const T* row = dense + picks[e] * width;
    RP_UNROLL
    for (int v = 0; v < N; ++v) sum[v] += factors[e] * strip.read(row, v);
  };
  int64_t e = entries.begin;
  for (; e + 2 <= entries.end; e += 2) {
    // Amid the loads of dense rows, the processor loses track of these two streams.
    __builtin_prefetch(picks + e + 128, 0, 0), __builtin_prefetch(factors + e + 128, 0, 0);
    if (soon) strip.prefetch(dense + soon[e] * width), strip.prefetch(dense + soon[e + 1] * width);
    take(e, sums[0]), take(e + 1, sums[kSums - 1]);
  }
  if (e < entries.end) {
    if (soon) strip.prefetch(dense + soon[e] * width);
    take(e, sums[0]);
  }
  RP_UNROLL
  for (int v = 0; v < N; ++v) {
    if (kSums == 2) sums[0][v] += sums[kSums - 1][v];
    if (add) sums[0][v] += strip.read(out, v);
  }
  RP_UNROLL
  for (int v = 0; v < N; ++v) strip.write(out, v, sums[0][v]);
}

// out (+)= sum over e of factors[e] * dense[picks[e]]
template <class T>
void weighted_rows(const int32_t* picks, const T* factors, int64_t count, const T* dense, int64_t width, bool add,
                   T* out) {
  for_strips<T>(width, [&](auto strip) RP_INLINE {
    weighted_strip(strip, picks, factors, {0, count}, dense + strip.col, width, add, out + strip.col, nullptr);
  });
}

// Lane l is sum_lanes(vectors[l]), to the bit. Each round halves the sums of two vectors and packs them into one.
template <class T, int Count = kLanes<T>>
RP_HD Vec<T> sum_each(const Vec<T>* vectors) {
  if constexpr (Count == 1) {
    return vectors[0];
  } else {
    constexpr size_t kKept = kLanes<T> / Count;
    const Vec<T> a = sum_each<T, Count / 2>(vectors), b = sum_each<T, Count / 2>(vectors + Count / 2);
    return [&]<size_t... L>(std::index_sequence<L...>) RP_INLINE {
      return __builtin_shufflevector(a, b, (L + L / kKept * kKept)...) +
             __builtin_shufflevector(a, b, (L + L / kKept * kKept + kKept)...);
    }(std::make_index_sequence<kLanes<T>>{});
  }
}

// A strip of one row, in registers. The pointers are to the strip.
template <class T, int N>
class Held {
 public:
  RP_HD Held(Strip<T, N> strip, const T* row) : strip_(strip) {
    RP_UNROLL
    for (int v = 0; v < N; ++v) vectors_[v] = strip.padded(row, v);
  }

  // Adds its products with another row to `total`, lane by lane. The first strip starts the total.
  RP_HD void add_product(const T* row, Vec<T>& total) const {
    Vec<T> sum = strip_.col ? total : Vec<T>{};
    RP_UNROLL
    for (int v = 0; v < N; ++v) sum += vectors_[v] * strip_.padded(row, v);
    total = sum;
  }

 private:
  Strip<T, N> strip_;
  Vec<T> vectors_[N];
};

// Fills out[begin, end) with dot products. add(strip, entries, sums) adds a strip's products to a vector per entry.
// The lanes of many entries are then summed together.
template <class T, class Add>
RP_HD void dots_by_strips(int64_t begin, int64_t end, int64_t width, T* out, Add add) {
  constexpr int L = kLanes<T>, kChunk = 128;
  for (int64_t first = begin; first < end; first += kChunk) {
    const int count = std::min<int64_t>(kChunk, end - first);
    Vec<T> sums[kChunk];
    std::fill(sums + (width ? count : 0), sums + ceil_div(count, L) * L, Vec<T>{});
    for_strips<T>(width, [&](auto strip) RP_INLINE { add(strip, Span{first, first + count}, sums); });
    for (int e = 0; e < count; e += L) store(out + first + e, sum_each<T>(sums + e), lanes_before<T>(e, count));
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
