// Two factorizations that share their row factors, by per-entry SGD. CPU only.
#pragma once

#include "core/common.h"

namespace recproof {

// A rating is users[u] . items[i]; a link is users[u] . partners[v] + user_bias[u] + partner_bias[v]. Rows are padded
// as those of SvdModel are.
struct Cofactors {
  float *users, *items, *partners, *user_bias, *partner_bias;
  int64_t width;
};

// Trains `model` in place. An epoch sweeps the ratings, decaying both factors at each, and then the links, undecayed.
void fit_cofactors(Context& context, Pattern ratings, const float* values, Pattern links, const float* strengths,
                   Cofactors model, int64_t epochs, float rate, float user_decay, float item_decay, int64_t seed);

}  // namespace recproof
