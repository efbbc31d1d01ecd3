// Products over a list of cells in any order, repeats allowed, as a training batch has them. Dense arrays are
// row-major with `width` columns; every output is overwritten.
#pragma once

#include "core/common.h"

namespace recproof {

struct Pairs {
  const int32_t *rows, *cols;
  int64_t count, row_limit, col_limit;

  RP_HD bool outside(int64_t e) const {
    return (static_cast<uint32_t>(rows[e]) >= static_cast<uint32_t>(row_limit)) |
           (static_cast<uint32_t>(cols[e]) >= static_cast<uint32_t>(col_limit));
  }
  RP_HD void check(int64_t begin, int64_t end) const {
    int faults = 0;
    for (int64_t e = begin; e < end; ++e) faults |= outside(e);
    check_range(!faults, "a row or column number is out of range");
  }
};

// out[e] = left[rows[e]] . right[cols[e]]
template <class T>
void pair_dots(Context& context, Pairs pairs, const T* left, const T* right, int64_t width, T* out);

// out (row_limit x width) = the sum over e of values[e] * dense[cols[e]], added to row rows[e]
template <class T>
void pair_spmm(Context& context, Pairs pairs, const T* values, const T* dense, int64_t width, T* out);

}  // namespace recproof
