// Puts a list of (row, column) pairs in the order of a CSR matrix. CPU only.
#pragma once

#include "core/pairs.h"

namespace recproof {

// Entry e of the matrix is pair order[e], and has the column indices[e]. Equal pairs keep their order.
void sort_cells(Context& context, Pairs pairs, int64_t* indptr, int32_t* indices, int32_t* order);

}  // namespace recproof
