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

struct OverlapList {
  int32_t *rows, *partners, *overlaps;
  int64_t room;
};

// Writes the number of pairs, and for each row the sum of its overlaps in all its pairs. If the list has room for all
// the pairs it gets them, in no particular order.
void find_overlaps(Context& context, OverlapRule rule, OverlapList list, int64_t* count, int64_t* totals);

}  // namespace recproof
