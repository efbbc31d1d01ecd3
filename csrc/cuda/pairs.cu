// pair_spmm sorts its pairs into a CSR matrix, so that each row is summed in a fixed order, without atomics.
#include "core/pairs.h"
#include "core/spmm.h"
#include "cuda/grouping.cuh"
#include "cuda/rows.cuh"

namespace recproof {
namespace {

// A warp per 32 pairs.
template <class T, int V>
__global__ void __launch_bounds__(kThreads, 4)
    pair_dots_kernel(Pairs pairs, const T* left, const T* right, int64_t width, T* out) {
  const int64_t first = grid_warp() * 32;
  if (first >= pairs.count) return;
  const int count = lesser<int64_t>(32, pairs.count - first);
  const int64_t e = first + lesser(lane_id(), count - 1);
  pairs.check(e, e + 1);
  const T dot = warp_row_dots<T, V>(left, pairs.rows[e], right, pairs.cols[e], count, width);
  if (lane_id() < count) out[e] = dot;
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    order_pairs(Pairs pairs, const T* __restrict__ values, const int64_t* __restrict__ order,
                int32_t* __restrict__ cols, T* __restrict__ ordered) {
  const int64_t place = grid_thread();
  if (place >= pairs.count) return;
  pairs.check(place, place + 1);
  cols[place] = pairs.cols[order[place]], ordered[place] = values[order[place]];
}

}  // namespace

template <class T>
void pair_dots(Context& context, Pairs pairs, const T* left, const T* right, int64_t width, T* out) {
  with_pack<T>(width, {left, right}, [&](auto v) {
    launch(context, pair_dots_kernel<T, v>, warp_each(ceil_div(pairs.count, 32)), pairs, left, right, width, out);
  });
}

template <class T>
void pair_spmm(Context& context, Pairs pairs, const T* values, const T* dense, int64_t width, T* out) {
  const int64_t count = pairs.count, rows = pairs.row_limit;
  const Grouping by_row = group_by(context, pairs.rows, count, rows);
  int32_t* cols = context.scratch<int32_t>(count);
  T* ordered = context.scratch<T>(count);
  launch(context, order_pairs<T>, {ceil_div(count, kThreads), kThreads}, pairs, values, by_row.order, cols, ordered);
  // Pairs repeat, so it is their count that bounds a row's length.
  spmm(context, {by_row.starts, cols, nullptr, rows, rows, count, count}, ordered, dense, width, out);
}

RP_INSTANTIATE(pair_dots);
RP_INSTANTIATE(pair_spmm);

}  // namespace recproof
