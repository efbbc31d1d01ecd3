// What a whole block of kThreads does together, any number of times in a kernel.
#pragma once

#include "cuda/reduce.cuh"

namespace recproof {

template <class T>
struct Prefix {
  T before, total;
};

// The sum over the threads before this one, and over all.
template <class T>
RP_DEVICE Prefix<T> block_prefix(T value) {
  RP_SHARED(T[kWarps], parts);
  const T through = warp_prefix_sum(value);
  __syncthreads();
  if (lane_id() == 31) parts[threadIdx.x / 32] = through;
  __syncthreads();
  Prefix<T> prefix{through - value, 0};
  RP_UNROLL
  for (unsigned warp = 0; warp < kWarps; ++warp) {
    prefix.before += warp < threadIdx.x / 32 ? parts[warp] : 0;
    prefix.total += parts[warp];
  }
  return prefix;
}

// A bitonic network whose comparators all point one way, so that `count` need not be a power of two.
RP_DEVICE void sort_in_place(uint64_t* keys, uint32_t count) {
  for (uint32_t half = 1; half < count; half *= 2) {
    for (uint32_t stride = half; stride > 0; stride /= 2) {
      for (uint32_t pair = threadIdx.x, low; (low = pair + (pair & -stride)) < count; pair += kThreads) {
        const uint32_t high = stride == half ? low ^ (2 * half - 1) : low + stride;
        if (high >= count) continue;
        const uint64_t first = keys[low], second = keys[high];
        if (first < second) keys[low] = second, keys[high] = first;
      }
      // Up to a stride of 32, a warp keeps to its own keys.
      if (stride > 32 || (stride == 1 && half >= 32)) {
        __syncthreads();
      } else {
        __syncwarp();
      }
    }
  }
  __syncthreads();
}

// Sorts the keys in descending order, in the shared memory `room` if they fit. The caller's barrier comes before.
template <size_t Room>
RP_DEVICE void block_sort(uint64_t* keys, uint32_t count, uint64_t (&room)[Room]) {
  if (count > Room) return sort_in_place(keys, count);
  for (uint32_t n = threadIdx.x; n < count; n += kThreads) room[n] = keys[n];
  __syncthreads();
  sort_in_place(room, count);
  for (uint32_t n = threadIdx.x; n < count; n += kThreads) keys[n] = room[n];
  __syncthreads();
}

}  // namespace recproof
