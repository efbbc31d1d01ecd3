#include "core/masked_linear_loss.h"
#include "cuda/columns.cuh"
#include "cuda/masked_loss.cuh"
#include "cuda/rows.cuh"

namespace recproof {
namespace {

// Each warp that has entries sums its share of a row's slope into its own row of `slopes` (ways x rows x width).
template <class T, int V>
__global__ void __launch_bounds__(kThreads)
    sum_shares(Linear<T> layer, Target<T> target, Loss loss, RowShares shares, double* parts, T* slopes) {
  const Span span = shares.span(target.pattern);
  double sums[2] = {};
  for (int64_t first = span.begin; first < span.end; first += shares.stride()) {
    const int count = lesser<int64_t>(32, span.end - first);
    const int64_t entry = first + lesser(lane_id(), count - 1);
    const int32_t col = target.pattern.indices[entry];
    const T value = target.values[entry], bias = layer.bias_at(col), weight = target.weight(entry);
    const LossTerm term =
        loss(warp_row_dots<T, V>(layer.hidden, shares.row(), layer.weight, col, count, layer.width) + bias, value);
    if (lane_id() < count) sums[0] += weight * term.value, sums[1] += weight;
    if (slopes) {
      warp_weighted_rows<T, V>(col, weight * term.slope, count, layer.weight, layer.width, first > span.begin,
                               slopes + grid_warp() * layer.width);
    }
  }
  write_block_sums(sums, parts);
}

// With one way, `slopes` is `out` itself and this only clears the empty rows.
template <class T>
__global__ void add_shares(Pattern pattern, RowShares shares, const T* slopes, int64_t width, T* out) {
  const int64_t cells = pattern.rows * width;
  for (int64_t i = grid_thread(); i < cells; i += grid_threads()) {
    const int used = lesser<int64_t>(shares.ways, ceil_div(pattern.row(i / width).size(), 32));
    T sum = 0;
    for (int turn = 0; turn < used; ++turn) sum += slopes[turn * cells + i];
    out[i] = sum;
  }
}

template <class T, int V>
struct ColumnGradient {
  Linear<T> layer;
  Target<T> target;
  Loss loss;
  const T* scale;
  T *weight_grad, *bias_grad;

  RP_DEVICE void operator()(int64_t col, int32_t row, int64_t entry, int count, bool again) const {
    const T dot = warp_row_dots<T, V>(layer.hidden, row, layer.weight, col, count, layer.width);
    T slope = 0;
    if (lane_id() < count)
      slope = *scale * target.weight(entry) * loss(dot + layer.bias_at(col), target.values[entry]).slope;
    warp_weighted_rows<T, V>(row, slope, count, layer.hidden, layer.width, again, weight_grad + col * layer.width);
    slope = warp_sum(slope);
    if (lane_id() == 0) bias_grad[col] = again ? bias_grad[col] + slope : slope;
  }
};

}  // namespace

template <class T>
void masked_linear_loss(Context& context, Linear<T> layer, Target<T> target, Loss loss, Reduced<T> out,
                        T* hidden_slope) {
  const RowShares shares(target.pattern);
  const int64_t cells = target.pattern.rows * layer.width, blocks = shares.shape().blocks;
  double* parts = context.scratch<double>(2 * blocks);
  T* slopes = hidden_slope && shares.ways > 1 ? context.scratch<T>(shares.ways * cells) : hidden_slope;
  with_pack<T>(layer.width, {layer.hidden, layer.weight, slopes}, [&](auto v) {
    launch(context, sum_shares<T, v>, shares.shape(), layer, target, loss, shares, parts, slopes);
  });
  if (hidden_slope)
    launch(context, add_shares<T>, strided(cells), target.pattern, shares, slopes, layer.width, hidden_slope);
  finish_loss(context, parts, blocks, out);
}

template <class T>
void masked_linear_loss_backward(Context& context, Linear<T> layer, Target<T> target, Loss loss, const T* scale,
                                 T* weight_grad, T* bias_grad) {
  with_pack<T>(layer.width, {layer.hidden, layer.weight, weight_grad}, [&](auto v) {
    for_each_column(context, target.pattern, ColumnGradient<T, v>{layer, target, loss, scale, weight_grad, bias_grad});
  });
}

RP_INSTANTIATE(masked_linear_loss);
RP_INSTANTIATE(masked_linear_loss_backward);

}  // namespace recproof
