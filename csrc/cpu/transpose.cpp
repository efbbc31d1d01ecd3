#include "core/transpose.h"

#include "cpu/grouping.h"

namespace recproof {

void transpose_csr(Context&, Pattern matrix, const float* values, int64_t* indptr, int32_t* indices, float* moved) {
  constexpr int kAhead = 24;
  parallel_groups(matrix.indices, matrix.nnz, matrix.cols, indptr, [=](Span entries, int64_t* next) {
    for (int64_t e = entries.begin, r = matrix.row_of(e); e < entries.end; ++r) {
      for (const int64_t stop = std::min(entries.end, matrix.indptr[r + 1]); e < stop; ++e) {
        const int64_t soon = next[matrix.indices[std::min(e + kAhead, entries.end - 1)]];
        const int64_t place = next[matrix.indices[e]]++;
        __builtin_prefetch(indices + soon, 1);
        indices[place] = r;
        if (values) __builtin_prefetch(moved + soon, 1), moved[place] = values[e];
      }
    }
  });
}

}  // namespace recproof
