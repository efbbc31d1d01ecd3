#include "core/sums.h"

#include <bit>

#include "cpu/entries.h"
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof {
namespace {

constexpr int kChunk = 1024;

// Calls body(factor), where factor(n) is array[n], or 1 without an array.
template <class T, class Body>
void with_factor(const T* array, Body body) {
  array ? body([array](int64_t n) -> double { return array[n]; }) : body([](int64_t) { return 1.0; });
}

// Its one pass takes most short rows, whose lengths a branch would mispredict.
RP_HD double sum_of(const double* terms, int64_t count) {
  constexpr int L = kLanes<double>, kTogether = kOvershoot;
  Vec<double> sums[kTogether / L] = {};
  do {
    RP_UNROLL
    for (int s = 0; s < kTogether / L; ++s)
      sums[s] += iota<int64_t>() + s * L < count ? load(terms + s * L) : Vec<double>{};
  } while (terms += kTogether, (count -= kTogether) > 0);
  for (int s = 1; s < kTogether / L; ++s) sums[0] += sums[s];
  return sum_lanes(sums[0]);
}

}  // namespace

template <class T>
void row_sums(Context&, Pattern matrix, const T* by_entry, const double* by_column, double* out) {
  with_factor(by_entry, [&](auto own) {
    with_factor(by_column, [&](auto shared) {
      parallel_ranges(matrix.rows, grain_for(2 * matrix.mean_row_size() + 16), [=](int64_t begin, int64_t end) {
        double terms[kChunk + kOvershoot] = {};
        std::fill(out + begin, out + end, 0);
        for (int64_t r = begin, first = matrix.indptr[begin]; r < end; first += kChunk) {
          const int64_t stop = std::min(first + kChunk, matrix.indptr[end]);
          RP_UNROLL_BY(4)
          for (int64_t e = first; e < stop; ++e) terms[e - first] = own(e) * shared(matrix.indices[e]);
          for (; r < end; ++r) {
            const int64_t from = std::max(first, matrix.indptr[r]), to = matrix.indptr[r + 1];
            out[r] += sum_of(terms + from - first, std::min(to, stop) - from);
            if (to > stop) break;
          }
        }
      });
    });
  });
}

// Stretches of the entries, whose number depends on the matrix alone, each add into sums of their own.
template <class T>
void column_sums(Context& context, Pattern matrix, const T* by_entry, const double* by_row, double* out) {
  const int64_t cols = matrix.cols;
  const int64_t stretches = std::bit_floor(std::clamp<uint64_t>(matrix.nnz / (6 * cols + grain_for(4)), 1, 16));
  double* const others = context.scratch<double>((stretches - 1) * cols);
  with_factor(by_entry, [&](auto own) {
    parallel_for(stretches, [=](int64_t stretch) {
      double* __restrict sums = stretch ? others + (stretch - 1) * cols : out;
      std::fill_n(sums, cols, 0);
      double shared[kChunk + kOvershoot];
      std::fill_n(shared, kChunk, 1);
      const int64_t end = (stretch + 1) * matrix.nnz / stretches;
      for (int64_t first = stretch * matrix.nnz / stretches; first < end; first += kChunk) {
        check_interrupt();
        const int size = std::min<int64_t>(kChunk, end - first);
        if (by_row) repeat_by_row(matrix, first, size, [=](int64_t r) { return by_row[r]; }, shared);
        RP_UNROLL_BY(4)
        for (int n = 0; n < size; ++n) sums[matrix.indices[first + n]] += own(first + n) * shared[n];
      }
    });
  });
  parallel_ranges(stretches > 1 ? cols : 0, grain_for(stretches), [=](int64_t begin, int64_t end) {
    for (int64_t stretch = 1; stretch < stretches; ++stretch) {
      for (int64_t col = begin; col < end; ++col) out[col] += others[(stretch - 1) * cols + col];
    }
  });
}

RP_INSTANTIATE(row_sums);
RP_INSTANTIATE(column_sums);

}  // namespace recproof
