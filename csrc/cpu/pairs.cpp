#include "core/pairs.h"

#include <bit>

#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof {
namespace {

// Calls strip(col, last) with N vectors, of which the final one has `last` lanes, for each strip of a row's columns.
template <class T, class Strip>
RP_HD void for_strips(int64_t width, Strip strip) {
  constexpr int L = kLanes<T>, kStrip = 8;
  for (int64_t col = 0; col < width; col += kStrip * L) {
    const int size = std::min<int64_t>(kStrip * L, width - col);
    with_count<kStrip>((size + L - 1) / L,
                       [&]<int N>() RP_INLINE { strip.template operator()<N>(col, size - (N - 1) * L); });
  }
}

template <int N, class T>
RP_HD Vec<T> part(const T* row, int v, int last) {
  return v < N - 1 ? load(row + v * kLanes<T>) : load(row + v * kLanes<T>, last);
}

// Adds the pairs at(0), at(1), ... to their rows, in that order.
template <class T, class At>
void add_pairs(const Pairs pairs, int64_t count, At at, const T* values, const T* dense, int64_t width, T* out) {
  constexpr int L = kLanes<T>;
  for_strips<T>(width, [&]<int N>(int64_t col, int last) RP_INLINE {
    for (int64_t n = 0; n < count; ++n) {
      const int64_t e = at(n);
      const T *from = dense + pairs.cols[e] * width + col, value = values[e];
      T* to = out + pairs.rows[e] * width + col;
      RP_UNROLL
      for (int v = 0; v < N; ++v) {
        // A masked store is not forwarded to the next load of the same row, so whole vectors avoid it.
        if (v < N - 1 || last == L) {
          store(to + v * L, load(to + v * L) + value * load(from + v * L));
        } else {
          store(to + v * L, load(to + v * L, last) + value * load(from + v * L, last), last);
        }
      }
    }
  });
}

}  // namespace

template <class T>
void pair_dots(Context&, Pairs pairs, const T* left, const T* right, int64_t width, T* out) {
  parallel_ranges(pairs.count, std::min<int64_t>(4096, grain_for(width / 2 + 8)), [=](int64_t begin, int64_t end) {
    pairs.check(begin, end);
    std::fill(out + begin, out + end, 0);
    for_strips<T>(width, [&]<int N>(int64_t col, int last) RP_INLINE {
      for (int64_t e = begin; e < end; ++e) {
        const T *a = left + pairs.rows[e] * width + col, *b = right + pairs.cols[e] * width + col;
        Vec<T> sum{};
        RP_UNROLL
        for (int v = 0; v < N; ++v) sum += part<N>(a, v, last) * part<N>(b, v, last);
        out[e] += sum_lanes(sum);
      }
    });
  });
}

// Blocks of rows are dealt to the tasks in turn, and each task picks its own pairs out of the whole list. A row thus
// gets its terms in the list's order however many tasks there are.
template <class T>
void pair_spmm(Context&, Pairs pairs, const T* values, const T* dense, int64_t width, T* out) {
  constexpr int64_t kBlock = 64, kChunk = 1024;
  pairs.check(0, pairs.count);
  const int64_t useful = std::min({int64_t{thread_count()}, width / 8, pairs.count / grain_for(width)});
  const uint32_t tasks = std::bit_floor(static_cast<uint32_t>(std::max<int64_t>(useful, 1)));
  parallel_for(tasks, [=](uint32_t task) {
    for (int64_t r = task * kBlock; r < pairs.row_limit; r += tasks * kBlock) {
      std::fill(out + r * width, out + std::min(r + kBlock, pairs.row_limit) * width, 0);
    }
    if (tasks == 1) return add_pairs(pairs, pairs.count, [](int64_t n) { return n; }, values, dense, width, out);
    for (int64_t first = 0; first < pairs.count; first += kChunk) {
      int32_t own[kChunk], count = 0;
      for (int32_t n = 0, size = std::min(kChunk, pairs.count - first); n < size; ++n) {
        own[count] = n;
        count += (static_cast<uint32_t>(pairs.rows[first + n]) / kBlock & (tasks - 1)) == task;
      }
      add_pairs(pairs, count, [&](int64_t n) { return first + own[n]; }, values, dense, width, out);
    }
  });
}

RP_INSTANTIATE(pair_dots);
RP_INSTANTIATE(pair_spmm);

}  // namespace recproof
