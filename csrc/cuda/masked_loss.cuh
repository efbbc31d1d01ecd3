// What both masked losses share: the last step of the sum.
#pragma once

#include "core/masked_loss.h"
#include "cuda/reduce.cuh"

namespace recproof {

template <class T>
struct WriteLoss {
  Reduced<T> out;
  double more_weight;

  RP_DEVICE void operator()(const double (&sums)[2]) const { out.write({sums[0], sums[1] + more_weight}); }
};

// Sums rows of (loss, weight) into `out`.
template <class T>
void finish_loss(Context& context, const double* parts, int64_t count, Reduced<T> out, double more_weight = 0) {
  launch(context, finish_sums<double, 2, WriteLoss<T>>, {1, kThreads}, parts, count, {out, more_weight});
}

}  // namespace recproof
