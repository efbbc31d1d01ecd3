// Biased matrix factorization by per-rating SGD. CPU only.
#pragma once

#include "core/common.h"

namespace recproof {

// Rows are padded with zeros to a multiple of this many factors.
constexpr int64_t kFactorPadding = 16;

struct SvdModel {
  float mean;
  float *user_bias, *item_bias, *user_factors, *item_factors;
  int64_t factors, width;
};

// Trains `model` in place. A rating's weight scales its whole step; null weights mean 1. The factors of a user or an
// item with no weight at all are set to zero.
void fit_svd(Context& context, Pattern ratings, const float* values, const float* weights, SvdModel model,
             int64_t epochs, float rate, float penalty, int64_t seed);

}  // namespace recproof
