// What the default denoiser's noise model makes of each rating. CPU only.
#pragma once

#include "core/common.h"

namespace recproof {

constexpr int kMostLevels = 16;

// The ratings of user u are those from offsets[u] to offsets[u + 1].
struct Observed {
  const uint8_t *level, *bin;
  const float* signal;
  const int64_t* offsets;
  int64_t users;
};

struct NoiseParameters {
  const float* cuts;     // levels - 1
  const float* channel;  // true level x given level
  const float* strays;   // the rate in each bin
  int64_t levels, bins;
  float slope, power, habit_prior;
};

// `causes` is 5 x ratings: the probability of the rating and of its being clean, changed or stray; and its mean true
// value on 1..5 if it was changed, and if it says nothing. `habits` is levels x ratings: the log of how many times more
// often than expected the user's other ratings truly have each level. Either may be null.
void rating_causes(Context& context, Observed ratings, NoiseParameters model, float* causes, float* habits);

}  // namespace recproof
