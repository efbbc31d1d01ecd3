#include "core/spmm.h"

#include <mutex>

#include "cpu/columns.h"
#include "cpu/rows.h"
#include "cpu/scatter.h"

namespace recproof {
namespace {

// A row with more entries is summed in segments, so that the threads can share it.
constexpr int64_t kLongRow = 1 << 15, kSegment = 1 << 12;
// Up to this many rows, sorting the entries by column costs less than visiting the output again for each of them.
constexpr int64_t kMinibatch = 2048;

// Row n of `out` is the product of the entries spans[n] with `dense`.
template <bool Far, class T, int N>
[[gnu::noinline]] void sum_strip(Strip<T, N> strip, const Pattern& matrix, const T* values, const Span* spans,
                                 int count, const T* dense, int64_t width, T* out) {
  const int32_t* indices = matrix.indices;
  for (int n = 0; n < count; ++n) {
    const int32_t* soon = !Far ? nullptr : spans[n].end + kAhead <= matrix.nnz ? indices + kAhead : indices;
    weighted_strip(strip, indices, values, spans[n], dense, width, false, out + n * width, soon);
  }
}

template <class T>
void sum_spans(const Pattern& matrix, const T* values, const Span* spans, int count, const T* dense, int64_t width,
               T* out) {
  for_strips<T>(width, [&]<int N>(Strip<T, N> strip) {
    const auto sum = needs_prefetch<T>(matrix.cols, width) ? sum_strip<true, T, N> : sum_strip<false, T, N>;
    sum(strip, matrix, values, spans, count, dense + strip.col, width, out + strip.col);
  });
}

}  // namespace

template <class T>
void spmm(Context&, Pattern matrix, const T* values, const T* dense, int64_t width, T* out) {
  constexpr int64_t kMostRows = 512;
  std::vector<int64_t> long_rows;
  std::mutex lock;
  const int64_t grain = std::min(kMostRows, grain_for((matrix.mean_row_size() + 1) * width / 2));
  parallel_ranges(matrix.rows, grain, [&](int64_t begin, int64_t end) {
    Span spans[kMostRows];
    for (int64_t r = begin; r < end; ++r) {
      if ((spans[r - begin] = matrix.row(r)).size() <= kLongRow) continue;
      spans[r - begin] = {};
      const std::lock_guard guard(lock);
      long_rows.push_back(r);
    }
    sum_spans(matrix, values, spans, end - begin, dense, width, out + begin * width);
  });
  for (const int64_t r : long_rows) {
    const Span row = matrix.row(r);
    const int64_t segments = ceil_div(row.size(), kSegment);
    std::vector<T> sums(segments * width);
    parallel_for(segments, [&](int64_t segment) {
      const Span entries{row.begin + segment * kSegment, std::min(row.end, row.begin + (segment + 1) * kSegment)};
      sum_spans(matrix, values, &entries, 1, dense, width, sums.data() + segment * width);
    });
    for (int64_t segment = 0; segment < segments; ++segment) {
      for (int64_t col = 0; col < width; ++col) out[r * width + col] += sums[segment * width + col];
    }
  }
}

template <class T>
void spmm_transposed(Context& context, Pattern matrix, const T* values, const T* dense, int64_t width, T* out) {
  if (matrix.picks || matrix.rows <= kMinibatch) {
    const auto visit = [&](const Column<T>& column) {
      weighted_rows(column.rows, column.values, column.size, dense, width, false, out + column.index * width);
    };
    const auto blank = [&](Span empty) { std::fill_n(out + empty.begin * width, empty.size() * width, T(0)); };
    return parallel_columns<T>(matrix, values, nullptr, width, visit, blank);
  }
  const auto rows = [&](int64_t first, int size, int32_t* buffer) {
    repeat_by_row(matrix, first, size, [](int64_t r) { return r; }, buffer);
    return buffer;
  };
  scatter_rows<T>(context, {matrix.indices, values, dense, matrix.nnz, matrix.rows, width, true}, rows, matrix.cols,
                  out);
}

RP_INSTANTIATE(spmm);
RP_INSTANTIATE(spmm_transposed);

}  // namespace recproof
