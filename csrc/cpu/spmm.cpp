#include "core/spmm.h"

#include "cpu/columns.h"
#include "cpu/rows.h"

namespace recproof {

template <class T>
void spmm(Context&, Pattern matrix, const T* values, const T* dense, int64_t width, T* out) {
  parallel_ranges(matrix.rows, grain_for((matrix.mean_row_size() + 1) * width / 2), [&](int64_t begin, int64_t end) {
    for (int64_t r = begin; r < end; ++r) {
      const Span row = matrix.row(r);
      weighted_rows(matrix.indices + row.begin, values + row.begin, row.size(), dense, width, false, out + r * width);
    }
  });
}

template <class T>
void spmm_transposed(Context&, Pattern matrix, const T* values, const T* dense, int64_t width, T* out) {
  parallel_columns<T>(matrix, values, nullptr, width, [&](const Column<T>& column) {
    weighted_rows(column.rows, column.values, column.size, dense, width, false, out + column.index * width);
  });
}

RP_INSTANTIATE(spmm);
RP_INSTANTIATE(spmm_transposed);

}  // namespace recproof
