#include "core/csr.h"

#include "cpu/parallel.h"

namespace recproof {

static void operator+=(CsrReport& total, const CsrReport& part) {
  total.faults |= part.faults;
  total.descents += part.descents;
}

template <class T>
void check_csr(Context&, Pattern matrix, const T* values, int64_t* report) {
  CsrReport total = parallel_sum(matrix.nnz, grain_for(2), [&](int64_t begin, int64_t end) {
    const int32_t* indices = matrix.indices;
    int32_t faults = 0, descents = 0;
    for (int64_t p = begin; p < end; ++p) faults |= entry_faults(indices[p], matrix.cols, values[p]);
    for (int64_t p = std::max<int64_t>(begin, 1); p < end; ++p) descents += indices[p] <= indices[p - 1];
    return CsrReport{faults, descents};
  });
  total += parallel_sum(matrix.rows + 1, grain_for(16), [&](int64_t begin, int64_t end) {
    CsrReport part;
    for (int64_t r = begin; r < end; ++r) part.check_row(matrix, r);
    return part;
  });
  report[0] = total.faults;
  report[1] = total.descents;
}

template <class T>
void dense_rows(Context&, Pattern matrix, const T* values, T* out) {
  parallel_ranges(matrix.rows, grain_for(matrix.cols), [&](int64_t begin, int64_t end) {
    for (int64_t r = begin; r < end; ++r) {
      const Span row = matrix.row(r);
      T* to = out + r * matrix.cols;
      std::fill_n(to, matrix.cols, T(0));
      for (int64_t p = row.begin; p < row.end; ++p) to[matrix.indices[p]] = values[p];
    }
  });
}

RP_INSTANTIATE(check_csr);
RP_INSTANTIATE(dense_rows);

}  // namespace recproof
