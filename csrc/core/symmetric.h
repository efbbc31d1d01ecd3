// Many small symmetric matrices. Each is a row that holds its upper triangle, row after row. CPU only.
#pragma once

#include "core/common.h"

namespace recproof {

struct Triangles {
  int64_t count, side;

  RP_HD int64_t size() const { return side * (side + 1) / 2; }
};

// The product of each vector with itself.
void symmetric_outer(Context& context, Triangles shape, const float* vectors, float* out);

// The inverse of each matrix plus diag(diagonal), which has to be positive definite. Their rows are `stride` apart.
void symmetric_inverse(Context& context, Triangles shape, const float* matrices, int64_t stride, const double* diagonal,
                       float* out);

// Each matrix times its own vector.
void symmetric_product(Context& context, Triangles shape, const float* matrices, const float* vectors, float* out);

}  // namespace recproof
