// Non-negative matrix factorization by multiplicative updates. CPU only.
#pragma once

#include "core/common.h"

namespace recproof {

// One side's update. `own` has a row of factors for each row of the ratings and `other` one for each column, padded
// with zeros to a `width` that is a multiple of kFactorPadding. Null weights mean 1. Overwrites `out`, shaped as `own`.
void nmf_update(Context& context, Pattern ratings, const float* values, const float* weights, const float* own,
                const float* other, int64_t width, float penalty, float* out);

}  // namespace recproof
