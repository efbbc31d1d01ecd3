// A linear layer evaluated at the stored entries of a pattern.
#pragma once

#include "core/common.h"

namespace recproof {

template <class T>
struct Linear {
  const T* hidden;  // rows x width
  const T* weight;  // cols x width
  const T* bias;    // cols, or null
  int64_t width;

  RP_HD T bias_at(int64_t col) const { return bias ? bias[col] : T(0); }
};

// out[entry] = hidden[row] . weight[col] + bias[col]. The pattern has no picks.
template <class T>
void sampled_linear(Context& context, Linear<T> layer, Pattern pattern, T* out);

}  // namespace recproof
