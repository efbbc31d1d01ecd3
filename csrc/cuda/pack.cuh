// Neighboring elements that a thread moves with one instruction.
#pragma once

#include "cuda/launch.cuh"

namespace recproof {

template <class T, int V>
struct alignas(V * sizeof(T) < 16 ? V * sizeof(T) : 16) Pack {
  T at[V];

  static RP_DEVICE Pack load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  RP_DEVICE void store(T* to) const { *reinterpret_cast<Pack*>(to) = *this; }
  static RP_DEVICE Pack of(T value) {
    Pack pack;
    RP_UNROLL
    for (int v = 0; v < V; ++v) pack.at[v] = value;
    return pack;
  }
  // For the end of an array, where only `left` elements may be touched. The last of them fills the pack.
  static RP_DEVICE Pack load(const T* from, int64_t left) {
    if (left >= V) return load(from);
    Pack pack;
    RP_UNROLL
    for (int v = 0; v < V; ++v) pack.at[v] = from[lesser<int>(v, left - 1)];
    return pack;
  }
  RP_DEVICE void store(T* to, int64_t left) const {
    if (left >= V) return store(to);
    RP_UNROLL
    for (int v = 0; v < V; ++v) {
      if (v < left) to[v] = at[v];
    }
  }
  RP_DEVICE void add(const Pack& other, T factor = 1) {
    RP_UNROLL
    for (int v = 0; v < V; ++v) at[v] += factor * other.at[v];
  }
  RP_DEVICE T dot(const Pack& other, T sum) const {
    RP_UNROLL
    for (int v = 0; v < V; ++v) sum += at[v] * other.at[v];
    return sum;
  }
};

// Calls function(std::integral_constant<int, V>) with V elements making 16 bytes if every row of these arrays is
// aligned to that, else with V = 1.
template <class T, class Function>
void with_pack(int64_t width, std::initializer_list<const void*> arrays, Function function) {
  uintptr_t bits = width * sizeof(T);
  for (const void* array : arrays) bits |= reinterpret_cast<uintptr_t>(array);
  bits % 16 ? function(std::integral_constant<int, 1>{}) : function(std::integral_constant<int, 16 / sizeof(T)>{});
}

}  // namespace recproof
