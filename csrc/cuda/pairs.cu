// pair_spmm adds its terms with atomics, whose order varies. So it adds them as 64-bit integers, on a scale at which
// the largest possible sum just fits: integer sums are the same in any order.
#include "core/math.h"
#include "core/pairs.h"
#include "cuda/rows.cuh"

namespace recproof {
namespace {

using Word = unsigned long long;

// A warp per 32 pairs.
template <class T, int V>
__global__ void __launch_bounds__(kThreads)
    pair_dots_kernel(Pairs pairs, const T* left, const T* right, int64_t width, T* out) {
  const int64_t first = grid_warp() * 32;
  if (first >= pairs.count) return;
  const int count = lesser<int64_t>(32, pairs.count - first);
  const int64_t e = first + lesser(lane_id(), count - 1);
  pairs.check(e, e + 1);
  const T dot = warp_row_dots<T, V>(left, pairs.rows[e], right, pairs.cols[e], count, width);
  if (lane_id() < count) out[e] = dot;
}

// The largest magnitudes among the values and in the dense array, as the bits of doubles. Those are ordered as their
// numbers are, with NaN above infinity.
template <class T>
__global__ void __launch_bounds__(kThreads)
    find_largest(const T* values, int64_t count, const T* dense, int64_t cells, Word* largest) {
  const T* array = blockIdx.y ? dense : values;
  Word most = 0;
  for (int64_t i = grid_thread(); i < (blockIdx.y ? cells : count); i += grid_threads()) {
    most = greater(most, bit_cast<Word>(static_cast<double>(array[i])) << 1 >> 1);
  }
  for (int step = 16; step > 0; step /= 2) most = greater(most, __shfl_xor_sync(kWarpMask, most, step));
  if (lane_id() == 0 && most) atomicMax(&largest[blockIdx.y], most);
}

// What a 1 in the integer sums stands for. It is not finite if an input is not.
RP_DEVICE double unit(const Word* largest, int64_t count) {
  return greater(bit_cast<double>(largest[0]) * bit_cast<double>(largest[1]) * (count * 0x1p-62), 0x1p-1000);
}

constexpr int kRun = 8;

// A thread per column of kRun consecutive pairs. It adds up those that share a row before it touches memory.
template <class T>
__global__ void __launch_bounds__(kThreads)
    add_pairs(Pairs pairs, const T* __restrict__ values, const T* __restrict__ dense, int64_t width,
              const Word* __restrict__ largest, Word* __restrict__ sums) {
  const int64_t run = grid_thread() / width, col = grid_thread() - run * width;
  const int64_t begin = run * kRun, end = lesser(begin + kRun, pairs.count);
  pairs.check(begin, end);
  const double scale = 1 / unit(largest, pairs.count);
  if (!(scale > 0)) return;
  Word terms[kRun], sum = 0;
  RP_UNROLL
  for (int n = 0; n < kRun; ++n) {
    const int64_t e = begin + n;
    terms[n] = e < end ? llrint(scale * values[e] * dense[pairs.cols[e] * width + col]) : 0;
  }
  RP_UNROLL
  for (int n = 0; n < kRun; ++n) {
    const int64_t e = begin + n;
    sum += terms[n];
    if (e >= end || (e + 1 < end && pairs.rows[e + 1] == pairs.rows[e])) continue;
    if (sum) atomicAdd(&sums[pairs.rows[e] * width + col], sum);
    sum = 0;
  }
}

template <class T>
__global__ void __launch_bounds__(kThreads)
    scale_back(const Word* sums, int64_t cells, const Word* largest, int64_t count, T* out) {
  const double factor = unit(largest, count);
  for (int64_t i = grid_thread(); i < cells; i += grid_threads()) out[i] = static_cast<long long>(sums[i]) * factor;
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
  const int64_t cells = pairs.row_limit * width, inputs = pairs.col_limit * width;
  if (pairs.count == 0 || width == 0) return zero(context, out, cells);
  Word *sums = context.scratch<Word>(cells + 2), *largest = sums + cells;
  zero(context, sums, cells + 2);
  const int64_t blocks = strided(ceil_div(std::max(pairs.count, inputs), 4), 512).blocks;
  launch(context, find_largest<T>, {blocks, kThreads, 2}, values, pairs.count, dense, inputs, largest);
  launch(context, add_pairs<T>, {ceil_div(ceil_div(pairs.count, kRun) * width, kThreads), kThreads}, pairs, values,
         dense, width, largest, sums);
  launch(context, scale_back<T>, strided(cells), sums, cells, largest, pairs.count, out);
}

RP_INSTANTIATE(pair_dots);
RP_INSTANTIATE(pair_spmm);

}  // namespace recproof
