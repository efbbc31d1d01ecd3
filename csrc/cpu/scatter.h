// Adds multiples of the rows of one dense array to the rows of another, in an order that a list gives.
#pragma once

#include <bit>

#include "cpu/entries.h"
#include "cpu/parallel.h"
#include "cpu/strips.h"

namespace recproof {

constexpr int kScatterChunk = 512;

// Writes first + l for each bit l of a vector's mask, and returns how many. It may write a whole vector.
RP_HD int list_bits(uint32_t bits, int32_t first, int32_t* out) {
#if RP_VECTOR_BYTES == 64
  store(out, Vec<int32_t>(_mm512_maskz_compress_epi32(bits, __m512i(iota<int32_t>() + first))));
#else
  static constexpr auto kLists = [] {
    std::array<std::array<int32_t, kLanes<int32_t>>, 1 << kLanes<int32_t>> lists{};
    for (uint32_t mask = 0; mask < lists.size(); ++mask) {
      for (uint32_t left = mask, n = 0; left; left &= left - 1) lists[mask][n++] = std::countr_zero(left);
    }
    return lists;
  }();
  store(out, load(kLists[bits].data()) + first);
#endif
  return std::popcount(bits);
}

// The terms values[e] * dense[source of e], each bound for the row targets[e].
template <class T>
struct Terms {
  const int32_t* targets;
  const T *values, *dense;
  int64_t count, dense_rows, width;
  bool in_order;  // of their sources
};

// Some of the terms, as rows of their two arrays. The last is repeated for the look ahead.
template <class T>
struct TermList {
  int32_t from[kScatterChunk + kAhead], to[kScatterChunk + kAhead];
  T values[kScatterChunk];
  int count;
  bool far;   // the rows are worth fetching ahead
  bool runs;  // of terms with one source are long

  // Takes those of a chunk that are bound for the rows from `begin` to `end`. With `all`, every one is.
  void take(const int32_t* sources, const int32_t* targets, const T* factors, int size, int32_t begin, int32_t end,
            bool all) {
    constexpr int L = kLanes<int32_t>;
    int32_t own[kScatterChunk + L], found = 0;
    for (int n = 0; n < size; n += L) {
      __builtin_prefetch(targets + n + kScatterChunk), __builtin_prefetch(factors + n + kScatterChunk);
      if (all) continue;
      const int lanes = lanes_before<int32_t>(n, size);
      const Vec<int32_t> row = load(targets + n, lanes);
      const Vec<float> inside = Lanes<Vec<float>>::from_int((row - end) & (begin - 1 - row));  // negative if so
      found += list_bits(greater_bits<float>(Vec<float>{}, inside) & ((1u << lanes) - 1), n, own + found);
    }
    for (int n = 0; n < found; ++n) from[n] = sources[own[n]], to[n] = targets[own[n]], values[n] = factors[own[n]];
    if (all) std::copy_n(sources, size, from), std::copy_n(targets, size, to), std::copy_n(factors, size, values);
    count = all ? size : found;
    if (count) std::fill_n(from + count, kAhead, from[count - 1]), std::fill_n(to + count, kAhead, to[count - 1]);
  }
};

// Adds `Count` pieces of type V to each term's row. `read(from, v)` gives piece v of a source. Whatever a branch would
// decide is a template argument: with narrow rows, the branches cost more than the additions.
template <class V, int Count, bool Far, bool Runs, class T, class Read>
[[gnu::noinline]] void add_pieces(const TermList<T>& list, const T* dense, int64_t width, T* sums, int64_t stride,
                                  Read read) {
  constexpr int L = sizeof(V) / sizeof(T), kLine = kLineBytes / sizeof(T);
  V term[Count];
  for (int64_t n = 0, count = list.count, held = -1; n < count; ++n) {
    RP_UNROLL
    for (int col = 0; Far && col < Count * L + kLine; col += kLine) {
      if (!Runs) __builtin_prefetch(dense + list.from[n + kAhead] * width + std::min(col, Count * L - 1));
      __builtin_prefetch(sums + list.to[n + kAhead] * stride + std::min(col, Count * L - 1));
    }
    const T factor = list.values[n];
    T* to = sums + list.to[n] * stride;
    if (!Runs || list.from[n] != held) {
      held = list.from[n];
      RP_UNROLL
      for (int v = 0; v < Count; ++v) term[v] = read(dense + held * width, v);
    }
    RP_UNROLL
    for (int v = 0; v < Count; ++v) {
      V sum;
      memcpy(&sum, to + v * L, sizeof sum);
      sum += factor * term[v];
      memcpy(to + v * L, &sum, sizeof sum);
    }
  }
}

// The last `count` columns, less than a vector, in a pass for each ever narrower piece. A masked store would not be
// forwarded to the next load of the same row, and a popular row is loaded again at once.
template <class T, int Bytes = RP_VECTOR_BYTES / 2>
void add_remainder(const TermList<T>& list, const T* dense, int64_t width, T* sums, int64_t stride, int count,
                   bool far) {
  constexpr int L = Bytes / sizeof(T);
  using V = std::conditional_t<L == 1, T, typename VectorOf<T, Bytes>::type>;
  const auto read = [](const T* from, int) RP_INLINE {
    V piece;
    memcpy(&piece, from, sizeof piece);
    return piece;
  };
  if (count & L) {
    (far ? add_pieces<V, 1, true, false, T, decltype(read)>
         : add_pieces<V, 1, false, false, T, decltype(read)>)(list, dense, width, sums, stride, read);
    dense += L, sums += L, far = false;
  }
  if constexpr (L > 1) add_remainder<T, Bytes / 2>(list, dense, width, sums, stride, count, far);
}

// The rows of `sums` are `stride` apart. If that leaves room, the strip's last vector is written whole.
template <class T, int N>
void add_terms(Strip<T, N> strip, const TermList<T>& list, const T* dense, int64_t width, T* sums, int64_t stride) {
  constexpr int L = kLanes<T>;
  const auto add = [&]<int Count>() {
    const auto read = [strip](const T* from, int v) RP_INLINE { return strip.padded(from, v); };
    using Read = decltype(read);
    const auto near =
        list.runs ? add_pieces<Vec<T>, Count, false, true, T, Read> : add_pieces<Vec<T>, Count, false, false, T, Read>;
    const auto far =
        list.runs ? add_pieces<Vec<T>, Count, true, true, T, Read> : add_pieces<Vec<T>, Count, true, false, T, Read>;
    (list.far ? far : near)(list, dense, width, sums, stride, read);
  };
  if (strip.col + N * L <= stride) return add.template operator()<N>();
  if constexpr (N > 1) add.template operator()<N - 1>();
  constexpr int kDone = (N - 1) * L;
  add_remainder(list, dense + kDone, width, sums + kDone, stride, strip.size - kDone, list.far && N == 1);
}

// Cuts the rows into ranges of about equal work, judged from a sample of the terms. Clearing a row counts as a quarter
// of a term.
inline std::vector<int64_t> balanced_cuts(const int32_t* targets, int64_t count, int64_t rows, int64_t ranges) {
  if (ranges == 1) return {0, rows};
  const int64_t size = 32 * ranges, cleared = size * rows / (rows + 4 * count);
  std::vector<int64_t> sample, cuts{0};
  for (int64_t n = 0; n < cleared; ++n) sample.push_back(n * rows / cleared);
  for (uint64_t n = cleared; n < static_cast<uint64_t>(size); ++n)
    sample.push_back(targets[n * 0x9E3779B97F4A7C15 % count]);
  std::sort(sample.begin(), sample.end());
  for (int64_t range = 1; range < ranges; ++range) cuts.push_back(sample[32 * range]);
  cuts.push_back(rows);
  return cuts;
}

// out (rows x width) = the sum of each row's terms. sources(first, size, buffer) points to the sources of a chunk, and
// may put them in the buffer, which has room for repeat_by_row.
//
// Each task has a range of rows, and picks its own terms out of the whole list. A row thus gets its terms in the list's
// order however many tasks there are.
template <class T, class Sources>
void scatter_rows(Context& context, const Terms<T> terms, Sources sources, int64_t rows, T* out) {
  constexpr int L = kLanes<T>;
  constexpr int64_t kTaskBytes = 600 << 10, kMostPasses = 6;
  const int64_t width = terms.width, padded = ceil_div(width, L) * L;
  const int64_t useful = std::min(width / 4, (terms.count + rows / 4) / grain_for(width + 16));
  int64_t tasks = std::clamp<int64_t>(useful, 1, thread_count());
  // Rows with many terms are worth more: ranges that the second-level cache holds, and a copy in whole, aligned
  // vectors, since a store that straddles two lines is slow.
  const int64_t passes = ceil_div(rows * padded * sizeof(T), tasks * kTaskBytes);
  const bool busy = terms.count >= 8 * rows && passes <= kMostPasses;
  const bool staged = busy && (width != padded || reinterpret_cast<uintptr_t>(out) % RP_VECTOR_BYTES);
  if (busy && terms.count >= 8 * passes * terms.dense_rows) tasks *= std::max<int64_t>(passes, 1);
  const int64_t stride = staged ? padded : width;
  T* const sums = staged ? context.scratch<T>(rows * stride) : out;
  const std::vector<int64_t> cuts = balanced_cuts(terms.targets, terms.count, rows, tasks);
  parallel_for(tasks, [&](int64_t task) {
    const int32_t begin = cuts[task], end = cuts[task + 1];
    std::fill(sums + begin * stride, sums + end * stride, 0);
    TermList<T> list;
    list.runs = terms.in_order && terms.count >= 16 * tasks * terms.dense_rows;
    list.far =
        (needs_prefetch<T>(terms.dense_rows, width) && !list.runs) || needs_prefetch<T>(2 * (end - begin), stride);
    for (int64_t first = 0; first < terms.count; first += kScatterChunk) {
      check_interrupt();
      const int size = std::min<int64_t>(kScatterChunk, terms.count - first);
      int32_t buffer[kScatterChunk + kOvershoot];
      list.take(sources(first, size, buffer), terms.targets + first, terms.values + first, size, begin, end,
                tasks == 1);
      for_strips<T>(
          width, [&](auto strip) { add_terms(strip, list, terms.dense + strip.col, width, sums + strip.col, stride); });
    }
    for (int64_t r = begin; staged && r < end; ++r) std::copy_n(sums + r * stride, width, out + r * width);
  });
}

}  // namespace recproof
