// Factorization without biases by minibatch Adam, as torch computes it. Leg-UP takes about 100,000 such steps for one
// attack. CPU only.
#pragma once

#include "core/common.h"

namespace recproof {

// Each array holds the users' rows and then the items'.
struct AdamFactors {
  float *table, *first, *second;
  int64_t width;
  float rate, decay, beta1, beta2, epsilon;
};

// Takes a step, the first being Adam's first, on the summed squared error of each of these runs of `batch` users.
void adam_factors(Context& context, Pattern ratings, const float* values, int64_t batch, const int64_t* runs,
                  int64_t steps, AdamFactors model);

}  // namespace recproof
