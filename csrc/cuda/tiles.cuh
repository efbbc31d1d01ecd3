// Passes over each user's scores, given or multiplied out of factors, 256 items at a time: eight for each lane of a
// warp. With too few users to fill the card, the items are split into ranges, one for each blockIdx.y.
//
// A whole warp calls the sink:
//   start(user, ranges)                              before the range
//   take(user, ranges, scores, index_of, threshold)  for each tile with a score above the threshold, which starts at
//                                                    -inf, and returns the next one. Excluded items score -inf.
//   finish(user, ranges)                             after the range, for given scores only
#pragma once

#include "core/top_k.h"
#include "cuda/pack.cuh"
#include "cuda/reduce.cuh"

namespace recproof {

constexpr int kPerLane = 8, kTileItems = 32 * kPerLane;

// A lane's items are runs of `Run` neighbors, 32 runs apart.
template <int Run>
RP_DEVICE int tile_offset(int n) {
  return (n / Run * 32 + lane_id()) * Run + n % Run;
}

struct ItemRanges {
  uint32_t items, size, count;

  // Up to `wanted` ranges of at least `least` items.
  ItemRanges(int64_t items, int64_t least, int64_t wanted) : items(items) {
    const int64_t most = std::max<int64_t>(1, items / std::max<int64_t>(2 * kTileItems, least));
    size = kTileItems * std::max<int64_t>(1, ceil_div(items, kTileItems * std::clamp<int64_t>(wanted, 1, most)));
    count = std::max<int64_t>(1, ceil_div(items, size));
  }
  RP_DEVICE uint32_t begin() const { return blockIdx.y * size; }
  RP_DEVICE uint32_t end() const { return lesser(items, (blockIdx.y + 1) * size); }
};

// Whether any lane has a score above the threshold.
template <class T>
RP_DEVICE bool any_above(const T (&scores)[kPerLane], T threshold) {
  bool above = false;
  RP_UNROLL
  for (int n = 0; n < kPerLane; ++n) above |= scores[n] > threshold;
  return __any_sync(kWarpMask, above);
}

// Removes the user's excluded items from a tile of scores. `cursor` only moves forward; `barred` is the warp's own.
template <int Run, class T>
RP_DEVICE void drop_excluded(T (&scores)[kPerLane], int32_t first, const int32_t* indices, Span& cursor,
                             uint32_t* barred) {
  if (cursor.size() == 0) return;
  const int lane = lane_id();
  if (lane < kPerLane) barred[lane] = 0;
  __syncwarp();
  for (int taken = 32; taken == 32; cursor.begin += taken) {
    const int32_t offset = lane < cursor.size() ? indices[cursor.begin + lane] - first : kTileItems;
    if (offset >= 0 && offset < kTileItems) atomicOr(&barred[offset / 32], 1u << offset % 32);
    taken = __popc(__ballot_sync(kWarpMask, offset < kTileItems));
  }
  __syncwarp();
  RP_UNROLL
  for (int n = 0; n < kPerLane; ++n) {
    if (barred[tile_offset<Run>(n) / 32] >> tile_offset<Run>(n) % 32 & 1) scores[n] = Candidate<T>::none().score;
  }
  __syncwarp();
}

RP_DEVICE Span excluded_from(const Pattern& exclude, int64_t user, int64_t item) {
  const Span row = excluded(exclude, user);
  return {item ? lower_bound(exclude.indices, row.begin, row.end, item) : row.begin, row.end};
}

// A warp per row and range.
template <class T, int V, class Sink>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 4 ? 3 : 2)
    sweep_scores_kernel(const T* __restrict__ scores, Pattern exclude, ItemRanges ranges, Sink sink) {
  RP_SHARED(uint32_t[kWarps][kPerLane], barred);
  const int64_t row = grid_warp();
  if (row >= exclude.rows) return;
  sink.start(row, ranges);
  Span cursor = excluded_from(exclude, row, ranges.begin());
  T threshold = Candidate<T>::none().score, tile[kPerLane], next[kPerLane];
  scores += row * ranges.items;
  const auto fetch = [&](uint32_t first) {
    RP_UNROLL
    for (int n = 0; n < kPerLane; n += V) {
      const uint32_t item = first + tile_offset<V>(n);
      const auto part = item < ranges.end() ? Pack<T, V>::load(scores + item) : Pack<T, V>::of(-INFINITY);
      RP_UNROLL
      for (int v = 0; v < V; ++v) next[n + v] = part.at[v];
    }
  };
  fetch(ranges.begin());
  for (uint32_t first = ranges.begin(); first < ranges.end(); first += kTileItems) {
    RP_UNROLL
    for (int n = 0; n < kPerLane; ++n) tile[n] = next[n];
    fetch(first + kTileItems);
    if (!any_above(tile, threshold)) continue;
    drop_excluded<V>(tile, first, exclude.indices, cursor, barred[threadIdx.x / 32]);
    threshold = sink.take(row, ranges, tile, [&](int n) -> int32_t { return first + tile_offset<V>(n); }, threshold);
  }
  sink.finish(row, ranges);
}

inline ItemRanges score_ranges(const Pattern& exclude, int64_t least) {
  return {exclude.cols, least, std::min<int64_t>(4096 / exclude.rows, 512)};
}

template <class T, class Sink>
void sweep_scores(Context& context, const T* scores, Pattern exclude, ItemRanges ranges, Sink sink) {
  with_pack<T>(exclude.cols, {scores}, [&](auto v) {
    launch(context, sweep_scores_kernel<T, v, Sink>, {ceil_div(exclude.rows, kWarps), kThreads, ranges.count}, scores,
           exclude, ranges, sink);
  });
}

// A block multiplies kWarps * Users users by one tile of items after another, through shared memory, kDepth factors
// at a time. Each warp holds all the scores of its users in registers, so it hands them over without a barrier. A score
// is one chain of fma over the factors, in their order.
template <class T, int V, int Users, class Sink>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 4 ? 2 : 1)
    sweep_products_kernel(const T* __restrict__ users, const T* __restrict__ items, int width, Pattern exclude,
                          ItemRanges ranges, Sink sink) {
  constexpr int kRun = 16 / sizeof(T), kDepth = 2 * kRun, kTileUsers = kWarps * Users;
  constexpr int kUserRun = Users < kRun ? Users : kRun;
  RP_SHARED(T[2][kDepth][kTileUsers], user_tiles);
  RP_SHARED(T[2][kDepth][kTileItems], item_tiles);
  RP_SHARED(uint32_t[kWarps][kPerLane], barred);
  RP_SHARED(T[kWarps][Users], thresholds);
  RP_SHARED(Span[kWarps][Users], cursors);
  const int lane = lane_id(), warp = threadIdx.x / 32;
  const uint32_t block_user = blockIdx.x * kTileUsers, warp_user = block_user + warp * Users;
  const int own_users = lesser<int64_t>(Users, exclude.rows - warp_user);
  if (lane < Users) thresholds[warp][lane] = lane < own_users ? Candidate<T>::none().score : T(INFINITY);
  if (lane < own_users) cursors[warp][lane] = excluded_from(exclude, warp_user + lane, ranges.begin());
  __syncwarp();
  for (int u = 0; u < own_users; ++u) sink.start(warp_user + u, ranges);

  // A thread carries one item's kDepth factors, and one run of one user's, from global to shared memory.
  T item_part[kDepth], user_part[kRun];
  const int part_user = threadIdx.x % kTileUsers, part_depth = threadIdx.x / kTileUsers * kRun;
  const auto fetch_row = [&](const T* table, uint32_t row, int depth, int count, T* to) {
    const T* from = table + static_cast<uint64_t>(row) * static_cast<uint32_t>(width) + depth;
    RP_UNROLL
    for (int f = 0; f < count; f += V) {
      const Pack<T, V> part = depth + f < width ? Pack<T, V>::load(from + f) : Pack<T, V>{};
      RP_UNROLL
      for (int v = 0; v < V; ++v) to[f + v] = part.at[v];
    }
  };
  const auto fetch = [&](uint32_t first, int depth) {
    fetch_row(items, lesser(first + threadIdx.x, ranges.end() - 1), depth, kDepth, item_part);
    const uint32_t user = lesser<uint32_t>(block_user + part_user, exclude.rows - 1);
    if (part_depth < kDepth) fetch_row(users, user, depth + part_depth, kRun, user_part);
  };

  if (ranges.items > 0) fetch(ranges.begin(), 0);
  int stage = 0;
  for (uint32_t first = ranges.begin(); first < ranges.end(); first += kTileItems) {
    T sums[Users][kPerLane] = {};
    for (int depth = 0; depth < width; depth += kDepth, stage ^= 1) {
      RP_UNROLL
      for (int f = 0; f < kDepth; ++f) item_tiles[stage][f][threadIdx.x] = item_part[f];
      RP_UNROLL
      for (int f = 0; f < kRun; ++f) {
        if (part_depth < kDepth) user_tiles[stage][part_depth + f][part_user] = user_part[f];
      }
      __syncthreads();
      const bool deeper = depth + kDepth < width;
      fetch(deeper ? first : first + kTileItems, deeper ? depth + kDepth : 0);
      RP_UNROLL
      for (int f = 0; f < kDepth; ++f) {
        Pack<T, kUserRun> a[Users / kUserRun];
        Pack<T, kRun> b[kPerLane / kRun];
        RP_UNROLL
        for (int u = 0; u < Users; u += kUserRun) a[u / kUserRun] = a->load(&user_tiles[stage][f][warp * Users + u]);
        RP_UNROLL
        for (int n = 0; n < kPerLane; n += kRun) b[n / kRun] = b->load(&item_tiles[stage][f][tile_offset<kRun>(n)]);
        RP_UNROLL
        for (int u = 0; u < Users; ++u) {
          RP_UNROLL
          for (int n = 0; n < kPerLane; ++n) {
            sums[u][n] = std::fma(a[u / kUserRun].at[u % kUserRun], b[n / kRun].at[n % kRun], sums[u][n]);
          }
        }
      }
    }

    // Scores that matter wait in the thread's own shared memory, which frees the registers for the sink.
    T* waiting = dynamic_shared<T>() + threadIdx.x;
    uint32_t pending = 0;
    RP_UNROLL
    for (int u = 0; u < Users; ++u) {
      if (!any_above(sums[u], thresholds[warp][u])) continue;
      pending |= 1u << u;
      RP_UNROLL
      for (int n = 0; n < kPerLane; ++n) waiting[(u * kPerLane + n) * kThreads] = sums[u][n];
    }
    for (; pending; pending &= pending - 1) {
      const int u = __ffs(pending) - 1;
      T scores[kPerLane];
      RP_UNROLL
      for (int n = 0; n < kPerLane; ++n) {
        scores[n] = waiting[(u * kPerLane + n) * kThreads];
        if (first + tile_offset<kRun>(n) >= ranges.end()) scores[n] = Candidate<T>::none().score;
      }
      Span cursor = cursors[warp][u];
      drop_excluded<kRun>(scores, first, exclude.indices, cursor, barred[warp]);
      const auto index_of = [&](int n) -> int32_t { return first + tile_offset<kRun>(n); };
      const T threshold = sink.take(warp_user + u, ranges, scores, index_of, thresholds[warp][u]);
      __syncwarp();
      if (lane == 0) thresholds[warp][u] = threshold, cursors[warp][u] = cursor;
      __syncwarp();
    }
  }
}

// A warp takes several users, unless that would leave most of the card idle: then it takes one.
template <class T>
struct ProductSweep {
  static constexpr int kUsers = 32 / sizeof(T);
  int users_per_warp = kUsers;
  int64_t blocks;
  ItemRanges ranges;

  ProductSweep(const Pattern& exclude, int64_t least) : ranges(exclude.cols, least, 4 * kProcessors) {
    const int64_t full_blocks = ceil_div(exclude.rows, kWarps * kUsers);
    if (exclude.rows <= 2 * kWarps || 4 * full_blocks * ranges.count < kProcessors) users_per_warp = 1;
    blocks = ceil_div(exclude.rows, kWarps * users_per_warp);
    ranges = {exclude.cols, least, 4 * kProcessors / blocks};
  }

  template <class Sink>
  void run(Context& context, const T* users, const T* items, int64_t width, Pattern exclude, Sink sink) const {
    const Shape shape{blocks, kThreads, ranges.count, users_per_warp * kPerLane * kThreads * sizeof(T)};
    with_pack<T>(width, {users, items}, [&](auto v) {
      launch(context,
             users_per_warp == 1 ? sweep_products_kernel<T, v, 1, Sink> : sweep_products_kernel<T, v, kUsers, Sink>,
             shape, users, items, width, exclude, ranges, sink);
    });
  }
};

}  // namespace recproof
