#include "core/masked_linear_loss.h"

#include "cpu/columns.h"
#include "cpu/masked_loss.h"
#include "cpu/rows.h"

namespace recproof {

// Both passes take one vector of entries at a time, so the rows that gave the predictions are still in the cache
// when the gradient sums them.
template <class T>
void masked_linear_loss(Context&, Linear<T> layer, Target<T> target, Loss loss, Reduced<T> out, T* hidden_slope) {
  const Pattern& pattern = target.pattern;
  const int64_t width = layer.width;
  out.write(
      parallel_sum(pattern.rows, grain_for((pattern.mean_row_size() + 1) * width), [&](int64_t begin, int64_t end) {
        WideSum total, weight;
        T buffer[kLanes<T>];
        for (int64_t r = begin; r < end; ++r) {
          const Span row = pattern.row(r);
          if (hidden_slope) std::fill_n(hidden_slope + r * width, width, T(0));
          for (int64_t p = row.begin; p < row.end; p += kLanes<T>) {
            const int count = lanes_before<T>(p, row.end);
            const int32_t* cols = pattern.indices + p;
            row_dots(cols, count, layer.weight, layer.hidden + r * width, width, buffer);
            const Vec<T> x = load(buffer, count) + (layer.bias ? gather(layer.bias, cols, count) : Vec<T>{});
            const Vec<T> w = entry_weights(target.weights, p, count);
            const LossTerm term = loss(x, load(target.values + p, count));
            total.add(w * term.value);
            weight.add(w);
            if (hidden_slope) {
              store(buffer, w * term.slope);
              weighted_rows(cols, buffer, count, layer.weight, width, true, hidden_slope + r * width);
            }
          }
        }
        return LossSum{total.total(), weight.total()};
      }));
}

template <class T>
void masked_linear_loss_backward(Context&, Linear<T> layer, Target<T> target, Loss loss, const T* scale, T* weight_grad,
                                 T* bias_grad) {
  const int64_t width = layer.width;
  const auto visit = [&](const Column<T>& column) {
    T* grad = weight_grad + column.index * width;
    Vec<T> slopes{};
    T buffer[kLanes<T>];
    for (int64_t e = 0; e < column.size; e += kLanes<T>) {
      const int count = lanes_before<T>(e, column.size);
      row_dots(column.rows + e, count, layer.hidden, layer.weight + column.index * width, width, buffer);
      const Vec<T> x = load(buffer, count) + layer.bias_at(column.index);
      const Vec<T> slope =
          *scale * entry_weights(column.weights, e, count) * loss(x, load(column.values + e, count)).slope;
      slopes += slope;
      store(buffer, slope);
      weighted_rows(column.rows + e, buffer, count, layer.hidden, width, e > 0, grad);
    }
    bias_grad[column.index] = sum_lanes(slopes);
  };
  parallel_columns(target.pattern, target.values, target.weights, width, visit, [&](Span empty) {
    std::fill_n(weight_grad + empty.begin * width, empty.size() * width, T(0));
    std::fill_n(bias_grad + empty.begin, empty.size(), T(0));
  });
}

RP_INSTANTIATE(masked_linear_loss);
RP_INSTANTIATE(masked_linear_loss_backward);

}  // namespace recproof
