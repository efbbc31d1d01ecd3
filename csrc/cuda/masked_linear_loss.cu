#include "core/masked_linear_loss.h"
#include "core/spmm.h"
#include "cuda/columns.cuh"
#include "cuda/grouping.cuh"
#include "cuda/masked_loss.cuh"
#include "cuda/pieces.cuh"
#include "cuda/rows.cuh"

namespace recproof {
namespace {

// A warp per task.
template <class T, int V>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 4 ? 3 : 2)
    sum_tasks(Linear<T> layer, Target<T> target, Loss loss, Pieces pieces, double* parts, T* tails, T* hidden_slope) {
  const auto [row, span] = pieces.take(grid_warp());
  T* slope = hidden_slope && row >= 0 ? pieces.sum_of(grid_warp(), tails, hidden_slope, layer.width) : nullptr;
  if (slope && span.size() == 0) warp_weighted_rows<T, V>(0, 0, 0, layer.weight, layer.width, false, slope);
  double sums[2] = {};
  for (int64_t first = span.begin; first < span.end; first += 32) {
    const int count = lesser<int64_t>(32, span.end - first);
    const int64_t entry = first + lesser(lane_id(), count - 1);
    const int32_t col = target.pattern.indices[entry];
    const T value = target.values[entry], bias = layer.bias_at(col), weight = target.weight(entry);
    const LossTerm term =
        loss(warp_row_dots<T, V>(layer.hidden, row, layer.weight, col, count, layer.width) + bias, value);
    if (lane_id() < count) sums[0] += weight * term.value, sums[1] += weight;
    if (slope) {
      warp_weighted_rows<T, V>(col, weight * term.slope, count, layer.weight, layer.width, first > span.begin, slope);
    }
  }
  write_block_sums(sums, parts);
}

template <class T, int V>
struct ColumnGradient {
  using Value = T;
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

// A thread per entry, in the order of the columns.
template <class T>
__global__ void __launch_bounds__(kThreads)
    transpose_slopes(Target<T> target, Loss loss, const T* scale, const T* predictions, const int64_t* order,
                     int32_t* rows, T* slopes, T* ones) {
  const int64_t place = grid_thread();
  if (place < target.pattern.rows) ones[place] = 1;
  if (place >= target.pattern.nnz) return;
  const int64_t entry = order[place];
  rows[place] = target.pattern.row_of(entry);
  slopes[place] = *scale * target.weight(entry) * loss(predictions[entry], target.values[entry]).slope;
}

// Both gradients as products with the transposed slopes, which splits a popular item's column among many warps.
template <class T>
void backward_by_transposing(Context& context, Linear<T> layer, Target<T> target, Loss loss, const T* scale,
                             T* weight_grad, T* bias_grad) {
  const Pattern& matrix = target.pattern;
  const Grouping columns = group_by(context, matrix.indices, matrix.nnz, matrix.cols);
  int32_t* rows = context.scratch<int32_t>(matrix.nnz);
  T *predictions = context.scratch<T>(2 * matrix.nnz + matrix.rows), *slopes = predictions + matrix.nnz;
  T* ones = slopes + matrix.nnz;
  sampled_linear(context, layer, matrix, predictions);
  launch(context, transpose_slopes<T>, {ceil_div(std::max(matrix.nnz, matrix.rows), kThreads), kThreads}, target, loss,
         scale, predictions, columns.order, rows, slopes, ones);
  const Pattern flipped{columns.starts, rows, nullptr, matrix.cols, matrix.cols, matrix.rows, matrix.nnz};
  spmm(context, flipped, slopes, layer.hidden, layer.width, weight_grad);
  spmm(context, flipped, slopes, ones, 1, bias_grad);
}

}  // namespace

template <class T>
void masked_linear_loss(Context& context, Linear<T> layer, Target<T> target, Loss loss, Reduced<T> out,
                        T* hidden_slope) {
  const Pieces pieces(context, target.pattern, 5, 1 << 14);
  const Shape shape = warp_each(pieces.tasks());
  double* parts = context.scratch<double>(2 * shape.blocks);
  T* tails = context.scratch<T>(hidden_slope ? pieces.count * layer.width : 0);
  with_pack<T>(layer.width, {layer.hidden, layer.weight, tails, hidden_slope}, [&](auto v) {
    launch(context, sum_tasks<T, v>, shape, layer, target, loss, pieces, parts, tails, hidden_slope);
  });
  if (hidden_slope) add_tails(context, pieces, tails, layer.width, hidden_slope);
  finish_loss(context, parts, shape.blocks, out);
}

template <class T>
void masked_linear_loss_backward(Context& context, Linear<T> layer, Target<T> target, Loss loss, const T* scale,
                                 T* weight_grad, T* bias_grad) {
  if (!target.pattern.picks && target.pattern.rows > kRowsPerPass / 2) {
    return backward_by_transposing(context, layer, target, loss, scale, weight_grad, bias_grad);
  }
  with_pack<T>(layer.width, {layer.hidden, layer.weight, weight_grad}, [&](auto v) {
    for_each_column(context, target.pattern, 1,
                    ColumnGradient<T, v>{layer, target, loss, scale, weight_grad, bias_grad});
  });
}

RP_INSTANTIATE(masked_linear_loss);
RP_INSTANTIATE(masked_linear_loss_backward);

}  // namespace recproof
