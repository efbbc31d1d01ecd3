// Stands in for CUDA's own header, so that the real .cu sources compile as C++ and run on the CPU. Each thread of a
// block is a fiber. A warp runs as far as it can before the next one starts, and shared memory starts out as NaN, so a
// missing barrier gives a wrong result in one of the two thread orders. It says nothing about streams, memory
// ordering or speed.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <type_traits>

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

inline bool capturing = false;  // what streams answer when asked; kernels still run at once

void launch(dim3 grid, int threads, size_t shared_bytes, void* stream, const std::function<void()>& kernel);
// On the heap, because AddressSanitizer puts no red zones around the static variables of a template.
void* allocate_shared(size_t bytes);
void declare_shared(void* memory, size_t bytes);
void* dynamic_shared();
void block_barrier(const char* file, int line);
// Waits for the whole warp and returns what each of its lanes gave.
const uint64_t* exchange(unsigned mask, uint64_t own);

template <class T>
T read_lane(const uint64_t* lanes, int lane) {
  T value;
  memcpy(&value, lanes + lane, sizeof value);
  return value;
}

template <class T>
const uint64_t* share(unsigned mask, T value) {
  static_assert(std::is_arithmetic_v<T> && sizeof value <= 8);
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  return exchange(mask, bits);
}

template <class T, class Combine>
T fold(unsigned mask, T value, Combine combine) {
  const uint64_t* lanes = share(mask, value);
  value = read_lane<T>(lanes, 0);
  for (int lane = 1; lane < 32; ++lane) value = combine(value, read_lane<T>(lanes, lane), lane);
  return value;
}

template <class T>
T replace(T* address, T value) {
  const T old = *address;
  *address = value;
  return old;
}

}  // namespace emulator

#define RP_SHARED(type, name)                                                                             \
  static auto& name = *static_cast<std::type_identity_t<type>*>(emulator::allocate_shared(sizeof(type))); \
  emulator::declare_shared(&name, sizeof name)
#define RP_LAUNCH(kernel, grid, threads, shared_bytes, stream, ...) \
  emulator::launch(grid, threads, shared_bytes, stream, [&] { kernel(__VA_ARGS__); })
#define __syncthreads() emulator::block_barrier(__FILE__, __LINE__)

template <class T>
T* dynamic_shared() {
  return static_cast<T*>(emulator::dynamic_shared());
}

inline int __syncthreads_or(int vote) {
  static char votes[1024];
  votes[threadIdx.x] = vote != 0;
  __syncthreads();
  const bool any = memchr(votes, 1, blockDim.x);
  __syncthreads();
  return any;
}

inline void __syncwarp(unsigned mask = ~0u) { emulator::exchange(mask, 0); }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width = 32) {
  return emulator::read_lane<T>(emulator::share(mask, value), (threadIdx.x & 31 & ~(width - 1)) | (lane & (width - 1)));
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip) {
  return __shfl_sync(mask, value, threadIdx.x ^ flip);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned by) {
  return __shfl_sync(mask, value, threadIdx.x % 32 >= by ? threadIdx.x - by : threadIdx.x);
}
inline unsigned __ballot_sync(unsigned mask, int vote) {
  return emulator::fold<unsigned>(mask, vote != 0,
                                  [](unsigned bits, unsigned bit, int lane) { return bits | bit << lane; });
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
template <class T>
T __reduce_add_sync(unsigned mask, T value) {
  return emulator::fold(mask, value, [](T a, T b, int) { return a + b; });
}
template <class T>
T __reduce_min_sync(unsigned mask, T value) {
  return emulator::fold(mask, value, [](T a, T b, int) { return b < a ? b : a; });
}
template <class T>
T __reduce_max_sync(unsigned mask, T value) {
  return emulator::fold(mask, value, [](T a, T b, int) { return a < b ? b : a; });
}

template <class T>
T atomicAdd(T* address, std::type_identity_t<T> value) {
  return emulator::replace<T>(address, *address + value);
}
template <class T>
T atomicOr(T* address, std::type_identity_t<T> value) {
  return emulator::replace<T>(address, *address | value);
}
template <class T>
T atomicCAS(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return emulator::replace<T>(address, *address == expected ? value : *address);
}
template <class T>
T atomicMax(T* address, std::type_identity_t<T> value) {
  return emulator::replace<T>(address, *address < value ? value : *address);
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
inline float __fdividef(float a, float b) { return a / b; }
inline int __float_as_int(float value) { return __builtin_bit_cast(int, value); }
inline float __int_as_float(int bits) { return __builtin_bit_cast(float, bits); }

using cudaStream_t = void*;
enum cudaError_t { cudaSuccess };
enum { cudaHostAllocPortable = 1, cudaHostAllocMapped = 2 };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };

inline const char* cudaGetErrorString(cudaError_t) { return "no error"; }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel, cudaFuncAttribute, int) {
  return cudaSuccess;
}
inline cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  *status = emulator::capturing ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  return cudaSuccess;
}
// There is no call that waits for the device, so a launcher that would does not compile.
inline cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned) {
  *memory = operator new(bytes);
  return cudaSuccess;
}
inline cudaError_t cudaMemsetAsync(void* memory, int byte, size_t bytes, cudaStream_t) {
  memset(memory, byte, bytes);
  return cudaSuccess;
}
