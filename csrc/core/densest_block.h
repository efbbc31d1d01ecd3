// Greedy peeling of a bipartite graph (Charikar 2000). CPU only.
#pragma once

#include "core/common.h"

namespace recproof {

// The nodes are the rows and then the columns, and an edge weighs what its column does. Deletes the node of least
// weighted degree, the first of equals, until none is left. Marks in `inside` the set on the way that had the most
// weight per node, the largest of equals, and writes that to `density`. Whole weights make all sums exact.
void densest_block(Context& context, Pattern matrix, Pattern transposed, const int64_t* weights, uint8_t* inside,
                   double* density);

}  // namespace recproof
