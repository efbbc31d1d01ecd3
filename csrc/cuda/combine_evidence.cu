#include "core/combine_evidence.h"
#include "cuda/pack.cuh"

namespace recproof {
namespace {

template <class T, int V>
__global__ void combine(const T* __restrict__ reliable, const T* __restrict__ noisy, int64_t sources, int64_t count,
                        Rule rule, T* __restrict__ out) {
  const int64_t i = grid_thread() * V;
  if (i >= count) return;
  Belief<T> beliefs[V];
  for (int64_t s = 0; s < sources; ++s) {
    const auto r = Pack<T, V>::load(reliable + s * count + i), n = Pack<T, V>::load(noisy + s * count + i);
    RP_UNROLL
    for (int v = 0; v < V; ++v) beliefs[v].add(r.at[v], n.at[v]);
  }
  Pack<T, V> packs[kResults];
  RP_UNROLL
  for (int v = 0; v < V; ++v) {
    T results[kResults];
    beliefs[v].finish(rule, results);
    RP_UNROLL
    for (int result = 0; result < kResults; ++result) packs[result].at[v] = results[result];
  }
  RP_UNROLL
  for (int result = 0; result < kResults; ++result) packs[result].store(out + result * count + i);
}

template <class T>
__global__ void combine_backward(const T* reliable, const T* noisy, int64_t sources, int64_t count, Rule rule,
                                 const T* upstream, T* reliable_grad, T* noisy_grad) {
  const int64_t i = grid_thread();
  if (i >= count) return;
  evidence_gradients<T>(
      reliable, noisy, sources, rule, upstream, reliable_grad, noisy_grad,
      [&](const T* array, int64_t row) { return array[row * count + i]; },
      [&](T* array, int64_t row, T value) { array[row * count + i] = value; });
}

}  // namespace

template <class T>
void combine_evidence(Context& context, const T* reliable, const T* noisy, int64_t sources, int64_t count, Rule rule,
                      T* out) {
  with_pack<T>(count, {reliable, noisy, out}, [&](auto v) {
    launch(context, combine<T, v>, {ceil_div(count / v, kThreads), kThreads}, reliable, noisy, sources, count, rule,
           out);
  });
}

template <class T>
void combine_evidence_backward(Context& context, const T* reliable, const T* noisy, int64_t sources, int64_t count,
                               Rule rule, const T* upstream, T* reliable_grad, T* noisy_grad) {
  launch(context, combine_backward<T>, {ceil_div(count, kThreads), kThreads}, reliable, noisy, sources, count, rule,
         upstream, reliable_grad, noisy_grad);
}

RP_INSTANTIATE(combine_evidence);
RP_INSTANTIATE(combine_evidence_backward);

}  // namespace recproof
