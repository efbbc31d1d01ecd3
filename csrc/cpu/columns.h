// Walks a CSR matrix by columns without building its transpose: each task sorts one range of columns by counting.
#pragma once

#include <memory>
#include <numeric>

#include "cpu/parallel.h"

namespace recproof {

template <class T>
struct Column {
  int64_t index, size;
  const int32_t* rows;  // ascending, so sums over them do not depend on the ranges
  const T* values;
  const T* weights;  // null if the matrix has none
};

// Calls visit(column) for each column with entries, and blank(span) for each run of the others. `width` is the cost of
// visiting one entry.
template <class T, class Visit, class Blank>
void parallel_columns(const Pattern& matrix, const T* values, const T* weights, int64_t width, Visit visit,
                      Blank blank) {
  if (matrix.cols == 0) return;
  // More ranges balance the threads and bound the scratch, but each one searches every row.
  const int64_t entries = matrix.rows * matrix.mean_row_size();
  const int64_t threads = entries + matrix.cols < grain_for(width) ? 1 : thread_count();
  const int64_t ranges = std::clamp(matrix.mean_row_size() / 8, threads, std::max(4 * threads - 3, entries >> 17));
  parallel_ranges(matrix.cols, ceil_div(matrix.cols, ranges), [&](int64_t first, int64_t last) {
    std::vector<Span> spans(matrix.rows);
    std::vector<int64_t> ends(last - first + 1);
    for (int64_t r = 0; r < matrix.rows; ++r) {
      const Span row = matrix.row(r);
      int64_t p = spans[r].begin = lower_bound(matrix.indices, row.begin, row.end, first);
      for (; p < row.end && matrix.indices[p] < last; ++p) ++ends[matrix.indices[p] - first + 1];
      spans[r].end = p;
    }
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    const auto rows = std::make_unique_for_overwrite<int32_t[]>(ends.back());
    const auto sorted_values = std::make_unique_for_overwrite<T[]>(ends.back());
    const auto sorted_weights = std::make_unique_for_overwrite<T[]>(weights ? ends.back() : 0);
    for (int64_t r = 0; r < matrix.rows; ++r) {
      for (int64_t p = spans[r].begin, end = spans[r].end; p < end; ++p) {
        const int64_t slot = ends[matrix.indices[p] - first]++;
        rows[slot] = r;
        sorted_values[slot] = values[p];
        if (weights) sorted_weights[slot] = weights[p];
      }
    }
    for (int64_t col = first, begin = 0; col < last; begin = ends[col++ - first]) {
      const int64_t gap = col;
      while (col < last && ends[col - first] == begin) ++col;
      if (col > gap) blank(Span{gap, col});
      if (col == last) break;
      visit(Column<T>{col, ends[col - first] - begin, rows.get() + begin, sorted_values.get() + begin,
                      weights ? sorted_weights.get() + begin : nullptr});
    }
  });
}

}  // namespace recproof
