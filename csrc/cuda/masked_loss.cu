// One kernel streams over all cells as if nothing were stored, and another corrects the stored entries.
#include "cuda/masked_loss.cuh"
#include "cuda/pack.cuh"
#include "cuda/pieces.cuh"

namespace recproof {
namespace {

// A warp takes each.
Pieces stored_pieces(Context& context, const Pattern& pattern) { return {context, pattern, 6, 1 << 15}; }

template <class T, int V>
__global__ void __launch_bounds__(kThreads)
    sum_cells(const T* __restrict__ prediction, int64_t cells, Loss loss, double unobserved_weight, double* parts) {
  double sum = 0;
  RP_UNROLL_BY(4)
  for (int64_t i = grid_thread() * V; i < cells; i += grid_threads() * V) {
    const auto x = Pack<T, V>::load(prediction + i);
    RP_UNROLL
    for (int v = 0; v < V; ++v) sum += loss(x.at[v], T(0)).value;
  }
  double sums[2] = {unobserved_weight * sum, 0};
  write_block_sums(sums, parts);
}

template <class T>
__global__ void __launch_bounds__(kThreads) sum_stored(const T* __restrict__ prediction, Target<T> target, Loss loss,
                                                       double unobserved_weight, Pieces pieces, double* parts) {
  const auto [row, span] = pieces.take(grid_warp());
  double sums[2] = {};
  RP_UNROLL_BY(2)
  for (int64_t p = span.begin + lane_id(); p < span.end; p += 32) {
    const T x = prediction[row * target.pattern.cols + target.pattern.indices[p]], weight = target.weight(p);
    sums[0] += weight * loss(x, target.values[p]).value;
    sums[1] += weight - unobserved_weight;
    if (unobserved_weight != 0) sums[0] -= unobserved_weight * loss(x, T(0)).value;
  }
  write_block_sums(sums, parts);
}

template <class T, int V>
__global__ void __launch_bounds__(kThreads)
    slope_cells(const T* __restrict__ prediction, int64_t cells, Loss loss, T unobserved_weight, const T* upstream,
                const T* factor, T* __restrict__ grad) {
  const T scale = *upstream * *factor * unobserved_weight;
  RP_UNROLL_BY(2)
  for (int64_t i = grid_thread() * V; i < cells; i += grid_threads() * V) {
    auto x = Pack<T, V>::load(prediction + i);
    RP_UNROLL
    for (int v = 0; v < V; ++v) x.at[v] = scale * loss(x.at[v], T(0)).slope;
    x.store(grad + i);
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    slope_stored(const T* __restrict__ prediction, Target<T> target, Loss loss, Pieces pieces, const T* upstream,
                 const T* factor, T* __restrict__ grad) {
  const auto [row, span] = pieces.take(grid_warp());
  const T scale = *upstream * *factor;
  RP_UNROLL_BY(2)
  for (int64_t p = span.begin + lane_id(); p < span.end; p += 32) {
    const int64_t cell = row * target.pattern.cols + target.pattern.indices[p];
    grad[cell] = scale * target.weight(p) * loss(prediction[cell], target.values[p]).slope;
  }
}

}  // namespace

template <class T>
void masked_loss(Context& context, const T* prediction, Target<T> target, Loss loss, double unobserved_weight,
                 Reduced<T> out) {
  const int64_t cells = unobserved_weight != 0 ? target.pattern.rows * target.pattern.cols : 0;
  const Pieces pieces = stored_pieces(context, target.pattern);
  with_pack<T>(cells, {prediction}, [&](auto v) {
    const Shape dense = strided(cells / v), sparse = warp_each(pieces.tasks());
    double* parts = context.scratch<double>(2 * (dense.blocks + sparse.blocks));
    launch(context, sum_cells<T, v>, dense, prediction, cells, loss, unobserved_weight, parts);
    launch(context, sum_stored<T>, sparse, prediction, target, loss, unobserved_weight, pieces,
           parts + 2 * dense.blocks);
    finish_loss(context, parts, dense.blocks + sparse.blocks, out, unobserved_weight * cells);
  });
}

template <class T>
void masked_loss_backward(Context& context, const T* prediction, Target<T> target, Loss loss, double unobserved_weight,
                          const T* upstream, const T* factor, T* grad) {
  const int64_t cells = target.pattern.rows * target.pattern.cols;
  if (unobserved_weight == 0) {
    zero(context, grad, cells);
  } else {
    with_pack<T>(cells, {prediction, grad}, [&](auto v) {
      launch(context, slope_cells<T, v>, strided(cells / v, 1 << 16), prediction, cells, loss, unobserved_weight,
             upstream, factor, grad);
    });
  }
  const Pieces pieces = stored_pieces(context, target.pattern);
  launch(context, slope_stored<T>, warp_each(pieces.tasks()), prediction, target, loss, pieces, upstream, factor, grad);
}

RP_INSTANTIATE(masked_loss);
RP_INSTANTIATE(masked_loss_backward);

}  // namespace recproof
