// A warp per 32 consecutive entries, however the rows divide them.
#include "core/sampled_linear.h"
#include "cuda/rows.cuh"

namespace recproof {
namespace {

template <class T, int V>
__global__ void __launch_bounds__(kThreads, 4) sampled_linear_kernel(Linear<T> layer, Pattern pattern, T* out) {
  const int64_t first = grid_warp() * 32;
  if (first >= pattern.nnz) return;
  const int count = lesser<int64_t>(32, pattern.nnz - first);
  const int64_t entry = first + lesser(lane_id(), count - 1);
  const int32_t col = pattern.indices[entry];
  const T dot = warp_row_dots<T, V>(layer.hidden, pattern.row_of(entry), layer.weight, col, count, layer.width);
  if (lane_id() < count) out[entry] = dot + layer.bias_at(col);
}

}  // namespace

template <class T>
void sampled_linear(Context& context, Linear<T> layer, Pattern pattern, T* out) {
  with_pack<T>(layer.width, {layer.hidden, layer.weight}, [&](auto v) {
    launch(context, sampled_linear_kernel<T, v>, warp_each(ceil_div(pattern.nnz, 32)), layer, pattern, out);
  });
}

RP_INSTANTIATE(sampled_linear);

}  // namespace recproof
