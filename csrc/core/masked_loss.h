// Losses against a sparse target.
#pragma once

#include "core/math.h"

namespace recproof {

// Numbered as ops/masked_loss.py lists them.
enum class LossKind : int32_t { kMse, kMae, kHuber, kBce };
enum class Activation : int32_t { kNone, kSigmoid, kRelu };

template <class F>
struct LossTerm {
  F value, slope;  // the loss and its derivative in the value before the activation
};

struct Loss {
  LossKind kind;
  Activation activation;

  template <class F>
  RP_HD LossTerm<F> operator()(F x, F target) const {
    const F zero{}, one = splat<F>(1);
    F y = x, gain = one;
    if (kind == LossKind::kBce || activation == Activation::kSigmoid) {
      const F decay = exp_negative(-magnitude(x));
      const F upper = 1 / (1 + decay);
      y = x < 0 ? decay * upper : upper;
      if (kind == LossKind::kBce) return {(x < 0 ? zero : x) - x * target + log1p_unit(decay), y - target};
      gain = decay * upper * upper;
    } else if (activation == Activation::kRelu) {
      y = x < 0 ? zero : x;
      gain = x > 0 ? one : zero;
    }
    const F error = y - target;
    if (kind == LossKind::kMse) return {error * error, 2 * error * gain};
    if (kind == LossKind::kMae) return {magnitude(error), (error > 0 ? one : error < 0 ? -one : error) * gain};
    const F clipped = error > 1 ? one : error < -1 ? -one : error;
    return {clipped * (error - clipped / 2), clipped * gain};
  }
};

template <class T>
struct Target {
  Pattern pattern;
  const T* values;
  const T* weights;  // per stored entry; null means 1

  RP_HD T weight(int64_t entry) const { return weights ? weights[entry] : T(1); }
};

// Unobserved cells are counted by summing over all cells and taking the stored ones out again, which double
// precision makes safe.
struct LossSum {
  double loss, weight;

  RP_HD void operator+=(const LossSum& other) {
    loss += other.loss;
    weight += other.weight;
  }
};

// Two scalars: the reduced loss, and the factor that turns the weighted sum into it.
template <class T>
struct Reduced {
  T* loss;
  T* factor;  // may be null
  bool mean;

  RP_HD void write(LossSum sum) const {
    const double scale = !mean ? 1 : sum.weight > 0 ? 1 / sum.weight : 0;
    *loss = static_cast<T>(sum.loss * scale);
    if (factor) *factor = static_cast<T>(scale);
  }
};

// prediction is rows x cols.
template <class T>
void masked_loss(Context& context, const T* prediction, Target<T> target, Loss loss, double unobserved_weight,
                 Reduced<T> out);

// Overwrites grad (rows x cols) with *upstream * *factor times the gradient of the weighted sum.
template <class T>
void masked_loss_backward(Context& context, const T* prediction, Target<T> target, Loss loss, double unobserved_weight,
                          const T* upstream, const T* factor, T* grad);

}  // namespace recproof
