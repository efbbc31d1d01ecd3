// The families of strategies, each in a file of its own.
#pragma once

#include "core/aggregate.h"
#include "cuda/launch.cuh"

namespace recproof {

// Which users are in some group, or null where that cannot spare much work.
const uint8_t* members_of(Context& context, const Pattern& groups);

// For the strategies that have a Tally.
template <class T>
void fold(Context& context, const T* scores, Ballot ballot, Pattern groups, Strategy strategy, double threshold,
          double* out);

template <class T>
void borda(Context& context, const T* scores, Ballot ballot, Pattern groups, double* out);

template <class T>
void copeland(Context& context, const T* scores, Ballot ballot, Pattern groups, double* out);

}  // namespace recproof
