// Sums in a fixed order: over a warp, over a block, and over the blocks of a grid.
#pragma once

#include "cuda/launch.cuh"

namespace recproof {

constexpr unsigned kWarpMask = 0xffffffffu;

// Every lane gets the sum over its aligned group of `lanes`.
template <class T>
RP_DEVICE T warp_sum(T value, int lanes = 32) {
  for (int step = lanes / 2; step > 0; step /= 2) value += __shfl_xor_sync(kWarpMask, value, step);
  return value;
}

// Every lane gets all lanes' structs combined by their merge(), which must not depend on the order.
template <class Value>
RP_DEVICE Value warp_merge(Value value) {
  RP_UNROLL
  for (int step = 16; step > 0; step /= 2) {
    int32_t words[sizeof value / 4];
    memcpy(words, &value, sizeof value);
    RP_UNROLL
    for (int32_t& word : words) word = __shfl_xor_sync(kWarpMask, word, step);
    Value other;
    memcpy(&other, words, sizeof other);
    value.merge(other);
  }
  return value;
}

// Every lane gets the sum over the lanes up to and including itself.
template <class T>
RP_DEVICE T warp_prefix_sum(T value) {
  for (int step = 1; step < 32; step *= 2) {
    const T before = __shfl_up_sync(kWarpMask, value, step);
    if (lane_id() >= step) value += before;
  }
  return value;
}

// Sums each of N values over a block of kThreads; only thread 0 gets the sums. Call it once per kernel.
template <class T, int N>
RP_DEVICE void block_sum(T (&values)[N]) {
  RP_SHARED(T[N][kWarps], parts);
  RP_UNROLL
  for (int n = 0; n < N; ++n) {
    values[n] = warp_sum(values[n]);
    if (lane_id() == 0) parts[n][threadIdx.x / 32] = values[n];
  }
  __syncthreads();
  if (threadIdx.x > 0) return;
  RP_UNROLL
  for (int n = 0; n < N; ++n) {
    for (int warp = 1; warp < kWarps; ++warp) values[n] += parts[n][warp];
  }
}

// The first half of a grid's sum: writes the block's N sums to its row of `parts`.
template <class T, int N>
RP_DEVICE void write_block_sums(T (&values)[N], T* parts) {
  block_sum(values);
  RP_UNROLL
  for (int n = 0; n < N; ++n) {
    if (threadIdx.x == 0) parts[static_cast<int64_t>(blockIdx.x) * N + n] = values[n];
  }
}

// The second half, one block: sums the rows of `parts` and calls finish(sums) from one thread.
template <class T, int N, class Finish>
__global__ void finish_sums(const T* parts, int64_t blocks, Finish finish) {
  T values[N] = {};
  for (int64_t block = threadIdx.x; block < blocks; block += kThreads) {
    RP_UNROLL
    for (int n = 0; n < N; ++n) values[n] += parts[block * N + n];
  }
  block_sum(values);
  if (threadIdx.x == 0) finish(values);
}

}  // namespace recproof
