// Floyd's sampling without replacement, from draws that are already made. CPU only.
#pragma once

#include "core/common.h"

namespace recproof {

// Subset s has the draws from offsets[s] to offsets[s + 1], each uniform from 0 to its `last`, which rises by one
// through a subset and stays below `limit`. A draw that its subset already holds becomes its `last`.
void settle_subsets(Context& context, const int64_t* offsets, int64_t subsets, const int64_t* last, int64_t limit,
                    int64_t* draws);

}  // namespace recproof
