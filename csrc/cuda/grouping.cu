// A stable radix sort, a byte per pass and a warp per chunk.
#include "cuda/grouping.cuh"

#include "cuda/block.cuh"

namespace recproof {
namespace {

constexpr int kDigits = kThreads, kChunkSteps = 16, kChunkKeys = 32 * kChunkSteps;

template <class Key>
struct RadixPass {
  const Key* keys;
  const int64_t* order;  // null in the first pass
  int64_t count, chunks;
  int shift;
  int64_t* offsets;  // digits x chunks, then a total per digit

  RP_DEVICE int64_t position(int step) const { return grid_warp() * kChunkKeys + step * 32 + lane_id(); }
  RP_DEVICE int digit(Key key) const { return key >> shift & (kDigits - 1); }
};

template <class Key>
__global__ void __launch_bounds__(kThreads) count_digits(RadixPass<Key> pass) {
  RP_SHARED(int[kWarps][kDigits], counts);
  if (grid_warp() >= pass.chunks) return;
  int* own = counts[threadIdx.x / 32];
  for (int digit = lane_id(); digit < kDigits; digit += 32) own[digit] = 0;
  __syncwarp();
  RP_UNROLL
  for (int step = 0; step < kChunkSteps; ++step) {
    if (pass.position(step) < pass.count) atomicAdd(&own[pass.digit(pass.keys[pass.position(step)])], 1);
  }
  __syncwarp();
  for (int digit = lane_id(); digit < kDigits; digit += 32)
    pass.offsets[digit * pass.chunks + grid_warp()] = own[digit];
}

// A block per digit.
__global__ void __launch_bounds__(kThreads) sum_digits(int64_t* offsets, int64_t chunks) {
  int64_t* own = offsets + blockIdx.x * chunks;
  int64_t total = 0;
  for (int64_t first = 0; first < chunks; first += kThreads) {
    const int64_t chunk = first + threadIdx.x;
    const auto prefix = block_prefix(chunk < chunks ? own[chunk] : 0);
    if (chunk < chunks) own[chunk] = total + prefix.before;
    total += prefix.total;
  }
  if (threadIdx.x == 0) offsets[kDigits * chunks + blockIdx.x] = total;
}

template <class Key>
__global__ void __launch_bounds__(kThreads, 2) place_digits(RadixPass<Key> pass, Key* keys, int64_t* order) {
  RP_SHARED(int64_t[kWarps][kDigits], places);
  const int64_t start = block_prefix(pass.offsets[kDigits * pass.chunks + threadIdx.x]).before;
  for (int warp = 0; warp < kWarps; ++warp) {
    const int64_t chunk = lesser<int64_t>(int64_t{blockIdx.x} * kWarps + warp, pass.chunks - 1);
    places[warp][threadIdx.x] = start + pass.offsets[threadIdx.x * pass.chunks + chunk];
  }
  __syncthreads();
  int64_t* next = places[threadIdx.x / 32];
  // All of a chunk's loads are in flight before the first of its steps, which depend on each other.
  Key own_keys[kChunkSteps];
  int64_t origins[kChunkSteps];
  RP_UNROLL
  for (int step = 0; step < kChunkSteps; ++step) {
    const int64_t position = lesser(pass.position(step), pass.count - 1);
    own_keys[step] = pass.keys[position], origins[step] = pass.order ? pass.order[position] : position;
  }
  RP_UNROLL
  for (int step = 0; step < kChunkSteps; ++step) {
    if (pass.position(step) - lane_id() >= pass.count) break;
    const bool inside = pass.position(step) < pass.count;
    const Key key = own_keys[step];
    const int digit = pass.digit(key);
    unsigned peers = __ballot_sync(kWarpMask, inside);
    RP_UNROLL
    for (int bit = 1; bit < kDigits; bit *= 2) peers &= __ballot_sync(kWarpMask, digit & bit) ^ (digit & bit ? 0 : ~0u);
    const int64_t place = next[digit] + __popc(peers & ((1u << lane_id()) - 1));
    __syncwarp();
    if (inside) keys[place] = key, order[place] = origins[step];
    if (peers >> lane_id() == 1) next[digit] = place + 1;
    __syncwarp();
  }
}

template <class Key>
__global__ void find_starts(const Key* sorted, int64_t count, int64_t limit, int64_t* starts) {
  for (int64_t key = grid_thread(); key <= limit; key += grid_threads())
    starts[key] = lower_bound(sorted, 0, count, key);
}

}  // namespace

template <class Key>
Grouping group_by(Context& context, const Key* keys, int64_t count, int64_t limit) {
  const int64_t chunks = ceil_div(count, kChunkKeys), copies = limit > kDigits ? 2 : 1;
  RadixPass<Key> pass{keys, nullptr, count, chunks, 0, context.scratch<int64_t>(kDigits * (chunks + 1))};
  Key* sorted = context.scratch<Key>(copies * count);
  int64_t* orders = context.scratch<int64_t>(copies * count);
  for (int64_t to = 0; count > 0 && (pass.shift == 0 || (limit - 1) >> pass.shift > 0);
       pass.shift += 8, to = count - to) {
    launch(context, count_digits<Key>, warp_each(chunks), pass);
    launch(context, sum_digits, {kDigits, kThreads}, pass.offsets, chunks);
    launch(context, place_digits<Key>, warp_each(chunks), pass, sorted + to, orders + to);
    pass.keys = sorted + to, pass.order = orders + to;
  }
  int64_t* starts = context.scratch<int64_t>(limit + 1);
  launch(context, find_starts<Key>, strided(limit + 1), pass.keys, count, limit, starts);
  return {starts, pass.order};
}

template decltype(group_by<int32_t>) group_by<int32_t>;
template decltype(group_by<int64_t>) group_by<int64_t>;

}  // namespace recproof
