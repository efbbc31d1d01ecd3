// Sparse times dense. Dense arrays are row-major with `width` columns; every output is overwritten.
#pragma once

#include "core/common.h"

namespace recproof {

// out (rows x width) = matrix @ dense (cols x width)
template <class T>
void spmm(Context& context, Pattern matrix, const T* values, const T* dense, int64_t width, T* out);

// out (cols x width) = matrix.T @ dense (rows x width)
template <class T>
void spmm_transposed(Context& context, Pattern matrix, const T* values, const T* dense, int64_t width, T* out);

}  // namespace recproof
