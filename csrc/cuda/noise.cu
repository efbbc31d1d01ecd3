// A thread makes four neighboring elements at a time. The arithmetic, not the memory, is the limit.
#include "core/noise.h"
#include "cuda/pack.cuh"
#include "cuda/reduce.cuh"

namespace recproof {
namespace {

template <int V>
__global__ void __launch_bounds__(kThreads) noise_kernel(Noise noise, const float* weights, int64_t count, float* out) {
  const NoiseSampler sampler(noise);
  const float w[kSources] = {weights[0], weights[1], weights[2], weights[3]};
  for (int64_t i = grid_thread() * V; i < count; i += grid_threads() * V) {
    Pack<float, V> values{};
    sampler.draw<float, V>(i, 1, i >> 32, [&](int v, int k, float z) { values.at[v] += w[k] * z; });
    values.store(out + i);
  }
}

__global__ void __launch_bounds__(kThreads)
    noise_backward_kernel(Noise noise, const float* grad, int64_t count, double* parts) {
  const NoiseSampler sampler(noise);
  float own[kSources] = {};
  RP_UNROLL_BY(2)
  for (int64_t i = grid_thread(); i < count; i += grid_threads()) {
    const float upstream = grad[i];
    sampler.draw<float, 1>(i, 1, i >> 32, [&](int, int k, float z) { own[k] += upstream * z; });
  }
  double sums[kSources] = {own[0], own[1], own[2], own[3]};
  write_block_sums(sums, parts);
}

struct WriteWeightsGrad {
  float* grad;

  RP_DEVICE void operator()(const double (&sums)[kSources]) const {
    for (int k = 0; k < kSources; ++k) grad[k] = sums[k];
  }
};

__global__ void philox_kernel(int64_t key, int64_t count, int32_t* words) {
  for (int64_t i = grid_thread(); i < count; i += grid_threads()) {
    uint32_t state[4];
    for (int w = 0; w < 4; ++w) state[w] = words[4 * i + w];
    philox<float>(state, key);
    for (int w = 0; w < 4; ++w) words[4 * i + w] = state[w];
  }
}

}  // namespace

void mixture_noise(Context& context, Noise noise, const float* weights, int64_t count, float* out) {
  with_pack<float>(count, {out}, [&](auto v) {
    launch(context, noise_kernel<v>, strided(count / v, 8192), noise, weights, count, out);
  });
}

void mixture_noise_backward(Context& context, Noise noise, const float* grad, int64_t count, float* weights_grad) {
  const Shape shape = strided(count);
  double* parts = context.scratch<double>(shape.blocks * kSources);
  launch(context, noise_backward_kernel, shape, noise, grad, count, parts);
  launch(context, finish_sums<double, kSources, WriteWeightsGrad>, {1, kThreads}, parts, shape.blocks, {weights_grad});
}

void philox_words(Context& context, int64_t key, int64_t count, int32_t* words) {
  launch(context, philox_kernel, strided(count), key, count, words);
}

}  // namespace recproof
