// Sums over the stored entries of each row or column, in double precision. CPU only.
#pragma once

#include "core/common.h"

namespace recproof {

// out[r] = the sum over the entries e of row r of by_entry[e] * by_column[the column of e]. A null factor is 1.
template <class T>
void row_sums(Context& context, Pattern matrix, const T* by_entry, const double* by_column, double* out);

template <class T>
void column_sums(Context& context, Pattern matrix, const T* by_entry, const double* by_row, double* out);

}  // namespace recproof
