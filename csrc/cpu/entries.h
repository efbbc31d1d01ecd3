// Lets a loop run over the stored entries without a branch at the end of each row, which short rows mispredict.
#pragma once

#include <algorithm>

#include "core/common.h"

namespace recproof {

constexpr int kOvershoot = 16;

// out[n] = value_of(the row of entry first + n), for `size` entries. It may write kOvershoot values past them.
template <class Value, class ValueOf>
void repeat_by_row(const Pattern& matrix, int64_t first, int size, ValueOf value_of, Value* out) {
  for (int64_t r = matrix.row_of(first), n = 0; n < size; ++r) {
    const int64_t stop = std::min<int64_t>(size, matrix.indptr[r + 1] - first);
    const Value value = value_of(r);
    do {
      std::fill_n(out + n, kOvershoot, value);
    } while ((n += kOvershoot) < stop);
    n = stop;
  }
}

}  // namespace recproof
