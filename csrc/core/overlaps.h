// The pairs of rows of a sparse matrix that share many columns. CPU only.
#pragma once

#include "core/common.h"

namespace recproof {

// Rows u < v are a pair if they share at least `least` columns, and more than levels[u] * levels[v].
struct OverlapRule {
  Pattern matrix, transposed;
  const double* levels;
  int64_t least;
};

// Writes each row's number of pairs with later rows, and the sum of its overlaps in all its pairs.
void count_overlaps(Context& context, OverlapRule rule, int64_t* pairs, int64_t* totals);

// Fills the upper triangle whose `indptr` sums those numbers. A row's partners come in no particular order.
void list_overlaps(Context& context, OverlapRule rule, const int64_t* indptr, int32_t* partners, int32_t* overlaps);

}  // namespace recproof
