// The transpose of a CSR matrix. CPU only.
#pragma once

#include "core/common.h"

namespace recproof {

// Without `values`, it writes the pattern alone.
void transpose_csr(Context& context, Pattern matrix, const float* values, int64_t* indptr, int32_t* indices,
                   float* moved);

}  // namespace recproof
