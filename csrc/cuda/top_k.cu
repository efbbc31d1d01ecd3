// A warp looks at 256 items of a user at a time, eight per lane, and touches the user's list only when one of them
// beats its last place. With too few users to fill the card, the items are split into ranges that each make a list,
// and the lists are ranked again.
#include "cuda/best.cuh"
#include "cuda/pack.cuh"

namespace recproof {
namespace {

constexpr int kPerLane = 8, kTileItems = 32 * kPerLane;

// A lane's items are runs of `Run` neighbors, 32 runs apart.
template <int Run>
RP_DEVICE int tile_offset(int n) {
  return (n / Run * 32 + lane_id()) * Run + n % Run;
}

struct ItemRanges {
  int64_t items, size, count;

  ItemRanges(int64_t items, int64_t k, int64_t wanted) : items(items) {
    const int64_t most = std::max<int64_t>(1, items / std::max<int64_t>(2 * kTileItems, 32 * k));
    size = kTileItems * std::max<int64_t>(1, ceil_div(items, kTileItems * std::min(wanted, most)));
    count = std::max<int64_t>(1, ceil_div(items, size));
  }
  RP_DEVICE Span own() const { return {blockIdx.y * size, lesser<int64_t>(items, (blockIdx.y + 1) * size)}; }
  RP_DEVICE int64_t list(int64_t user) const { return user * count + blockIdx.y; }
};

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

// A warp per row and range. `labels`, if given, holds the index of each score.
template <class T>
__global__ void __launch_bounds__(kThreads) rank_scores(const T* __restrict__ scores, const int64_t* labels,
                                                        Pattern exclude, ItemRanges ranges, Ranking<T> out) {
  RP_SHARED(uint32_t[kWarps][kPerLane], barred);
  const int64_t row = grid_warp();
  if (row >= exclude.rows) return;
  const Span range = ranges.own();
  const WarpList<T> list(out, ranges.list(row));
  list.clear();
  Span cursor = excluded_from(exclude, row, range.begin);
  T threshold = Candidate<T>::none().score, tile[kPerLane], next[kPerLane];
  scores += row * ranges.items;
  const auto fetch = [&](int64_t first) {
    RP_UNROLL
    for (int n = 0; n < kPerLane; ++n) {
      next[n] = first + tile_offset<1>(n) < range.end ? scores[first + tile_offset<1>(n)] : Candidate<T>::none().score;
    }
  };
  fetch(range.begin);
  for (int64_t first = range.begin; first < range.end; first += kTileItems) {
    RP_UNROLL
    for (int n = 0; n < kPerLane; ++n) tile[n] = next[n];
    fetch(first + kTileItems);
    if (!any_above(tile, threshold)) continue;
    drop_excluded<1>(tile, first, exclude.indices, cursor, barred[threadIdx.x / 32]);
    threshold = list.offer(tile, [&](int n) { return static_cast<int32_t>(first) + tile_offset<1>(n); }, threshold);
  }
  // Ranges ascend and each list breaks ties by index, so ranking by position has kept the rule for ties.
  for (int place = lane_id(); labels && place < list.k; place += 32) {
    if (list.indices[place] >= 0) list.indices[place] = labels[row * ranges.items + list.indices[place]];
  }
}

// A block multiplies kWarps * Users users by one tile of items after another, through shared memory, kDepth factors
// at a time. Each warp holds all the scores of its users in registers, so it ranks them without a barrier.
template <class T, int V, int Users>
__global__ void __launch_bounds__(kThreads, 2)
    rank_products(const T* __restrict__ users, const T* __restrict__ items, int width, Pattern exclude,
                  ItemRanges ranges, Ranking<T> out) {
  constexpr int kRun = 16 / sizeof(T), kDepth = 2 * kRun, kTileUsers = kWarps * Users;
  constexpr int kUserRun = Users < kRun ? Users : kRun;
  RP_SHARED(T[2][kDepth][kTileUsers], user_tiles);
  RP_SHARED(T[2][kDepth][kTileItems], item_tiles);
  RP_SHARED(uint32_t[kWarps][kPerLane], barred);
  const int lane = lane_id(), warp = threadIdx.x / 32;
  const int64_t block_user = static_cast<int64_t>(blockIdx.x) * kTileUsers, warp_user = block_user + warp * Users;
  const int own_users = lesser<int64_t>(Users, exclude.rows - warp_user);
  const Span range = ranges.own();

  RP_SHARED(T[kTileUsers], all_thresholds);
  RP_SHARED(Span[kTileUsers], all_cursors);
  T* thresholds = all_thresholds + warp * Users;
  Span* cursors = all_cursors + warp * Users;
  if (lane < Users) thresholds[lane] = lane < own_users ? Candidate<T>::none().score : T(INFINITY);
  if (lane < own_users) cursors[lane] = excluded_from(exclude, warp_user + lane, range.begin);
  __syncwarp();
  for (int u = 0; u < own_users; ++u) WarpList<T>(out, ranges.list(warp_user + u)).clear();

  // A thread carries one item's kDepth factors, and one run of one user's, from global to shared memory.
  T item_part[kDepth], user_part[kRun];
  const int part_user = threadIdx.x % kTileUsers, part_depth = threadIdx.x / kTileUsers * kRun;
  const auto fetch_row = [&](const T* row, int depth, int count, T* to) {
    RP_UNROLL
    for (int f = 0; f < count; f += V) {
      const Pack<T, V> part = depth + f < width ? Pack<T, V>::load(row + depth + f) : Pack<T, V>{};
      RP_UNROLL
      for (int v = 0; v < V; ++v) to[f + v] = part.at[v];
    }
  };
  const T* user_row = users + lesser(block_user + part_user, exclude.rows - 1) * width;
  const auto fetch = [&](int64_t first, int depth) {
    fetch_row(items + lesser(first + threadIdx.x, range.end - 1) * width, depth, kDepth, item_part);
    if (part_depth < kDepth) fetch_row(user_row, depth + part_depth, kRun, user_part);
  };

  if (range.size() > 0) fetch(range.begin, 0);
  int stage = 0;
  for (int64_t first = range.begin; first < range.end; first += kTileItems) {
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
          for (int n = 0; n < kPerLane; ++n) sums[u][n] += a[u / kUserRun].at[u % kUserRun] * b[n / kRun].at[n % kRun];
        }
      }
    }

    // Scores that matter wait in the thread's own shared memory, which frees the registers for ranking them.
    T* waiting = dynamic_shared<T>() + threadIdx.x;
    uint32_t pending = 0;
    RP_UNROLL
    for (int u = 0; u < Users; ++u) {
      if (!any_above(sums[u], thresholds[u])) continue;
      pending |= 1u << u;
      RP_UNROLL
      for (int n = 0; n < kPerLane; ++n) waiting[(u * kPerLane + n) * kThreads] = sums[u][n];
    }
    for (; pending; pending &= pending - 1) {
      const int user = __ffs(pending) - 1;
      T scores[kPerLane];
      RP_UNROLL
      for (int n = 0; n < kPerLane; ++n) {
        scores[n] = waiting[(user * kPerLane + n) * kThreads];
        if (first + tile_offset<kRun>(n) >= range.end) scores[n] = Candidate<T>::none().score;
      }
      Span cursor = cursors[user];
      drop_excluded<kRun>(scores, first, exclude.indices, cursor, barred[warp]);
      const T threshold =
          WarpList<T>(out, ranges.list(warp_user + user))
              .offer(
                  scores, [&](int n) { return static_cast<int32_t>(first) + tile_offset<kRun>(n); }, thresholds[user]);
      __syncwarp();
      if (lane == 0) thresholds[user] = threshold, cursors[user] = cursor;
      __syncwarp();
    }
  }
}

// Calls rank(lists) to fill a list per row and range, and merges each row's lists into `out`.
template <class T, class Rank>
void rank_in_ranges(Context& context, int64_t rows, const ItemRanges& ranges, Ranking<T> out, Rank rank) {
  if (ranges.count == 1) return rank(out);
  const int64_t kept = ranges.count * out.k;
  const Ranking<T> lists{context.scratch<int64_t>(rows * kept), context.scratch<T>(rows * kept), out.k};
  rank(lists);
  const Pattern nothing{nullptr, nullptr, nullptr, rows, rows, kept, 0};
  launch(context, rank_scores<T>, warp_each(rows), lists.scores, lists.indices, nothing, ItemRanges(kept, out.k, 1),
         out);
}

}  // namespace

template <class T>
void top_k(Context& context, const T* users, const T* items, int64_t width, Pattern exclude, Ranking<T> out) {
  if (exclude.rows == 0 || out.k == 0) return;
  constexpr int kUsers = 32 / sizeof(T);
  const bool few = exclude.rows <= 2 * kWarps;
  const int64_t blocks = ceil_div(exclude.rows, kWarps * (few ? 1 : kUsers));
  const ItemRanges ranges(exclude.cols, out.k, std::max<int64_t>(1, 528 / blocks));
  const Shape shape{blocks, kThreads, ranges.count, (few ? 1 : kUsers) * kPerLane * kThreads * sizeof(T)};
  rank_in_ranges(context, exclude.rows, ranges, out, [&](Ranking<T> lists) {
    with_pack<T>(width, {users, items}, [&](auto v) {
      launch(context, few ? rank_products<T, v, 1> : rank_products<T, v, kUsers>, shape, users, items, width, exclude,
             ranges, lists);
    });
  });
}

template <class T>
void top_k_scores(Context& context, const T* scores, Pattern exclude, Ranking<T> out) {
  if (exclude.rows == 0 || out.k == 0) return;
  const ItemRanges ranges(exclude.cols, out.k, std::clamp<int64_t>(4096 / exclude.rows, 1, 512));
  rank_in_ranges(context, exclude.rows, ranges, out, [&](Ranking<T> lists) {
    launch(context, rank_scores<T>, {ceil_div(exclude.rows, kWarps), kThreads, ranges.count}, scores, nullptr, exclude,
           ranges, lists);
  });
}

RP_INSTANTIATE(top_k);
RP_INSTANTIATE(top_k_scores);

}  // namespace recproof
