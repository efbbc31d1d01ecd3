// CSR matrices: checking one of which only the lengths of its arrays are known, and making rows dense.
#pragma once

#include "core/common.h"

namespace recproof {

enum CsrFault : int32_t { kBrokenIndptr = 1, kIndexOutOfRange = 2, kNotFinite = 4 };

// Indices ascend within every row exactly when all their descents fall on the first entry of a row.
struct CsrReport {
  int32_t faults = 0;
  int64_t descents = 0;

  RP_HD void check_row(const Pattern& matrix, int64_t r) {
    const int64_t begin = matrix.indptr[r];
    const int64_t end = r < matrix.rows ? matrix.indptr[r + 1] : matrix.nnz;
    if (begin < 0 || begin > end || end > matrix.nnz || (r == 0 && begin != 0) || (r == matrix.rows && begin != end)) {
      faults |= kBrokenIndptr;
    } else if (begin > 0 && begin < end) {
      descents -= matrix.indices[begin] <= matrix.indices[begin - 1];
    }
  }
};

template <class T>
RP_HD int32_t entry_faults(int32_t index, int32_t cols, T value) {
  return (static_cast<uint32_t>(index) >= static_cast<uint32_t>(cols) ? kIndexOutOfRange : 0) |
         (value - value != 0 ? kNotFinite : 0);
}

// Writes report[0] = the CsrFault bits and report[1] = the descents or repeats of an index inside a row.
template <class T>
void check_csr(Context& context, Pattern matrix, const T* values, int64_t* report);

// Overwrites out (rows x cols) with the matrix, zero where nothing is stored.
template <class T>
void dense_rows(Context& context, Pattern matrix, const T* values, T* out);

}  // namespace recproof
