// 64-bit indices as the 32-bit ones that the kernels read. CPU only.
#pragma once

#include "core/common.h"

namespace recproof {

// Clamps to [-1, 2^31 - 1], so an index that is out of range stays so.
void narrow(Context& context, const int64_t* wide, int64_t count, int32_t* out);

}  // namespace recproof
