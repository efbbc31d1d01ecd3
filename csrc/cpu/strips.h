// Dense rows of any width, a few vectors at a time, so that those vectors can live in registers.
#pragma once

#include "cpu/simd.h"

namespace recproof {

constexpr int kLineBytes = 64;

// The `size` columns from `col` on, which take N vectors. Its functions take a pointer to the first of them.
template <class T, int N>
struct Strip {
  static constexpr int L = kLanes<T>;
  int64_t col;
  int size;

  // Vector v, with zeros past the strip's end.
  RP_HD Vec<T> padded(const T* from, int v) const {
    return v < N - 1 ? load(from + v * L) : load(from + v * L, size - v * L);
  }

  // For work that treats each column alone, the last vector overlaps the one before it instead, and needs no mask.
  RP_HD Vec<T> read(const T* from, int v) const { return N > 1 ? load(from + start(v)) : load(from, size); }
  RP_HD void write(T* to, int v, Vec<T> x) const { N > 1 ? store(to + start(v), x) : store(to, x, size); }

  RP_HD void prefetch(const T* from) const {
    RP_UNROLL
    for (int v = 0; v < N; v += kLineBytes / RP_VECTOR_BYTES) __builtin_prefetch(from + v * L);
    __builtin_prefetch(from + size - 1);
  }

 private:
  RP_HD int64_t start(int v) const { return v < N - 1 ? v * L : size - L; }
};

// Calls body(strip) for each strip of a row. A long loop belongs in a function of its own that takes everything by
// value: inlined eight times over, or reading a lambda's captures, it runs out of registers.
template <class T, class Body>
RP_HD void for_strips(int64_t width, Body body) {
  constexpr int L = kLanes<T>, kMost = 8;
  for (int64_t col = 0; col < width; col += kMost * L) {
    const int size = std::min<int64_t>(kMost * L, width - col);
    with_count<kMost>((size + L - 1) / L, [&]<int N>() RP_INLINE { body(Strip<T, N>{col, size}); });
  }
}

// How many picks ahead the rows of a table are asked for. One that the second-level cache nearly holds gains nothing.
constexpr int kAhead = 16;
template <class T>
bool needs_prefetch(int64_t rows, int64_t width) {
  return rows * width * sizeof(T) > 3 << 20;
}

}  // namespace recproof
