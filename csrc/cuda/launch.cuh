// All that the kernels use of CUDA's runtime. The tests build the same sources for the CPU, with tests/emulator
// standing in for <cuda_runtime.h>; so kernels launch through RP_LAUNCH, declare shared memory with RP_SHARED, call
// warp functions with all 32 lanes, and use no CUB, Thrust or inline PTX.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "core/common.h"

#ifdef __CUDACC__
// RP_SHARED(float[16][64], tile) declares static shared memory, aligned for 16-byte accesses.
#define RP_SHARED(type, name) __shared__ __align__(16) std::type_identity_t<type> name
#define RP_LAUNCH(kernel, grid, threads, shared_bytes, stream, ...) \
  kernel<<<grid, threads, shared_bytes, stream>>>(__VA_ARGS__)

template <class T>
__device__ __forceinline__ T* dynamic_shared() {
  extern __shared__ __align__(16) unsigned char dynamic_bytes[];
  return reinterpret_cast<T*>(dynamic_bytes);
}
#endif

#define RP_DEVICE __device__ __forceinline__

namespace recproof {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(status));
}

struct Shape {
  int64_t blocks;
  int threads;
  int64_t blocks_y = 1;
  size_t shared_bytes = 0;
};

// Queues a kernel on the context's stream. An empty grid does nothing.
template <class... Parameters>
void launch(Context& context, void (*kernel)(Parameters...), Shape shape, std::type_identity_t<Parameters>... args) {
  if (shape.blocks == 0 || shape.blocks_y == 0) return;
  if (shape.blocks > INT32_MAX || shape.blocks_y > 65535)
    throw std::length_error("the input is too large for a launch");
  if (shape.shared_bytes > 32 * 1024) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shape.shared_bytes));
  }
  RP_LAUNCH(kernel, dim3(shape.blocks, shape.blocks_y), shape.threads, shape.shared_bytes,
            static_cast<cudaStream_t>(context.stream), args...);
  check(cudaGetLastError());
}

template <class T>
void zero(Context& context, T* memory, int64_t count) {
  if (count) check(cudaMemsetAsync(memory, 0, count * sizeof(T), static_cast<cudaStream_t>(context.stream)));
}

// Lets a kernel tell the host that the steps it has yet to queue would do nothing. The host never waits: it looks at a
// word of its own memory. While a graph is captured nothing runs, and the signal stays down.
class Signal {
 public:
  Signal() = default;
  explicit Signal(Context& context) {
    cudaStreamCaptureStatus status;
    check(cudaStreamIsCapturing(static_cast<cudaStream_t>(context.stream), &status));
    if (status != cudaStreamCaptureStatusNone) return;
    // Kernels outlive their call, so the words are never freed. A late write holds another ticket, and does no harm.
    static uint64_t* const words = [] {
      void* memory;
      check(cudaHostAlloc(&memory, kWords * sizeof(uint64_t), cudaHostAllocPortable | cudaHostAllocMapped));
      return static_cast<uint64_t*>(memset(memory, 0, kWords * sizeof(uint64_t)));
    }();
    static std::atomic<uint64_t> tickets;
    ticket_ = ++tickets, word_ = words + ticket_ % kWords;
  }

  RP_DEVICE void raise() const {
    if (word_) *word_ = ticket_;
  }
  bool raised() const { return word_ && *word_ == ticket_; }

 private:
  static constexpr int kWords = 512;
  volatile uint64_t* word_ = nullptr;
  uint64_t ticket_ = 0;
};

constexpr int kProcessors = 132;  // of an H100. Grids are sized for it on any card, so that results agree.
constexpr int kThreads = 256;
constexpr int kWarps = kThreads / 32;

// A grid for a loop over `count` items with stride grid_threads(). Its size depends on the count alone, so sums
// come out the same on every card.
inline Shape strided(int64_t count, int64_t most_blocks = 2048) {
  return {std::min(ceil_div(count, kThreads), most_blocks), kThreads};
}
inline Shape warp_each(int64_t count) { return {ceil_div(count, kWarps), kThreads}; }

RP_DEVICE int64_t grid_thread() { return static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x; }
RP_DEVICE int64_t grid_threads() { return static_cast<int64_t>(gridDim.x) * blockDim.x; }
RP_DEVICE int64_t grid_warp() { return grid_thread() >> 5; }
RP_DEVICE int lane_id() { return threadIdx.x & 31; }

}  // namespace recproof
