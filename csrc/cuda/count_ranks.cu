// One kernel scores the targets. Each tile of a user's scores then adds its counts with integer atomics.
#include "core/count_ranks.h"

#include "cuda/tiles.cuh"

namespace recproof {
namespace {

template <class T>
struct Counts {
  RankCounts out;
  T* bars;  // users x targets: each target's score, or NaN where it cannot be ranked

  RP_DEVICE void start(int64_t, const ItemRanges&) const {}
  RP_DEVICE void finish(int64_t, const ItemRanges&) const {}

  // A lane keeps the counts of one target in 32.
  template <class IndexOf>
  RP_DEVICE T take(int64_t user, const ItemRanges&, T (&scores)[kPerLane], IndexOf, T threshold) const {
    for (int64_t first = 0; first < out.count; first += 32) {
      const int count = lesser<int64_t>(32, out.count - first);
      const int64_t cell = user * out.count + first + lane_id();
      const T own_bar = lane_id() < count ? bars[cell] : 0;
      uint32_t own = 0;
      for (int target = 0; target < count; ++target) {
        const T bar = __shfl_sync(kWarpMask, own_bar, target);
        uint32_t both = 0;
        RP_UNROLL
        for (int n = 0; n < kPerLane; ++n) both += scores[n] > bar ? 1 << 16 : scores[n] == bar;
        both = __reduce_add_sync(kWarpMask, both);
        if (lane_id() == target) own = both;
      }
      if (own >> 16) atomicAdd(&out.above[cell], static_cast<int32_t>(own >> 16));
      if (own & 0xffff) atomicAdd(&out.tied[cell], static_cast<int32_t>(own & 0xffff));
    }
    return threshold;
  }
};

// A thread per user and target. If `given`, `users` holds the scores, `width` in a row. A product goes through the
// same arithmetic as the sweep's, so that equal items tie.
template <class T>
__global__ void __launch_bounds__(kThreads)
    score_targets(const T* users, const T* items, int64_t width, bool given, Pattern exclude, Counts<T> counts) {
  const RankCounts& out = counts.out;
  for (int64_t cell = grid_thread(); cell < exclude.rows * out.count; cell += grid_threads()) {
    const int64_t user = cell / out.count, target = cell % out.count, item = out.targets[target];
    out.check(target, exclude.cols);
    T score = given ? users[user * width + item] : 0;
    for (int64_t f = 0; !given && f < width; ++f) {
      score = std::fma(users[user * width + f], items[item * width + f], score);
    }
    counts.bars[cell] = score > Candidate<T>::none().score ? score : T(NAN);
    out.write(exclude, user, target, score, 0, 0);
  }
}

template <class T>
Counts<T> start_counts(Context& context, const T* users, const T* items, int64_t width, bool given, Pattern exclude,
                       RankCounts out) {
  const Counts<T> counts{out, context.scratch<T>(exclude.rows * out.count)};
  launch(context, score_targets<T>, strided(exclude.rows * out.count), users, items, width, given, exclude, counts);
  return counts;
}

}  // namespace

template <class T>
void count_ranks(Context& context, const T* users, const T* items, int64_t width, Pattern exclude, RankCounts out,
                 Ranking<T> top) {
  top_k(context, users, items, width, exclude, top);
  if (exclude.rows == 0 || out.count == 0) return;
  const Counts<T> counts = start_counts(context, users, items, width, false, exclude, out);
  ProductSweep<T>(exclude, 0).run(context, users, items, width, exclude, counts);
}

template <class T>
void count_ranks_scores(Context& context, const T* scores, Pattern exclude, RankCounts out) {
  if (exclude.rows == 0 || out.count == 0) return;
  const Counts<T> counts = start_counts<T>(context, scores, nullptr, exclude.cols, true, exclude, out);
  sweep_scores(context, scores, exclude, score_ranges(exclude, 0), counts);
}

RP_INSTANTIATE(count_ranks);
RP_INSTANTIATE(count_ranks_scores);

}  // namespace recproof
