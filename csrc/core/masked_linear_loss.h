// A final linear layer and its loss, at the stored entries only. The forward pass walks the target by rows and the
// backward pass by columns, computing each prediction again, so that nothing is kept per entry and nothing is
// summed in a racing order.
#pragma once

#include "core/masked_loss.h"
#include "core/sampled_linear.h"

namespace recproof {

// Unless it is null, hidden_slope (rows x width) gets the gradient of the weighted sum.
template <class T>
void masked_linear_loss(Context& context, Linear<T> layer, Target<T> target, Loss loss, Reduced<T> out,
                        T* hidden_slope);

// Overwrites weight_grad and bias_grad with *scale times the gradients of the weighted sum.
template <class T>
void masked_linear_loss_backward(Context& context, Linear<T> layer, Target<T> target, Loss loss, const T* scale,
                                 T* weight_grad, T* bias_grad);

}  // namespace recproof
