// Neighboring elements that a thread moves with one instruction.
#pragma once

#include "cuda/launch.cuh"

namespace recproof {

template <class T, int V>
struct alignas(V * sizeof(T)) Pack {
  T at[V];

  static RP_DEVICE Pack load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  RP_DEVICE void store(T* to) const { *reinterpret_cast<Pack*>(to) = *this; }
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
void with_pack(int64_t width, std::initializer_list<const T*> arrays, Function function) {
  uintptr_t bits = width * sizeof(T);
  for (const T* array : arrays) bits |= reinterpret_cast<uintptr_t>(array);
  bits % 16 ? function(std::integral_constant<int, 1>{}) : function(std::integral_constant<int, 16 / sizeof(T)>{});
}

}  // namespace recproof
