// A user's list is touched only when a score beats its last place. Each range of items makes a list of its own, and
// the lists are ranked again.
#include "cuda/best.cuh"
#include "cuda/tiles.cuh"

namespace recproof {
namespace {

template <class T>
struct Lists {
  Ranking<T> out;         // a row for each user and range
  const int64_t* labels;  // if given, the index of each score

  RP_DEVICE WarpList<T> list(int64_t user, const ItemRanges& ranges) const {
    return {out, user * ranges.count + blockIdx.y};
  }
  RP_DEVICE void start(int64_t user, const ItemRanges& ranges) const { list(user, ranges).clear(); }
  template <class IndexOf>
  RP_DEVICE T take(int64_t user, const ItemRanges& ranges, T (&scores)[kPerLane], IndexOf index_of, T threshold) const {
    return list(user, ranges).offer(scores, index_of, threshold);
  }
  // Ranges ascend and each list breaks ties by index, so ranking by position has kept the rule for ties.
  RP_DEVICE void finish(int64_t user, const ItemRanges& ranges) const {
    int64_t* indices = list(user, ranges).indices;
    for (int place = lane_id(); labels && place < out.k; place += 32) {
      if (indices[place] >= 0) indices[place] = labels[user * ranges.items + indices[place]];
    }
  }
};

// Calls sweep(lists) to fill a list per row and range, and merges each row's lists into `out`.
template <class T, class Sweep>
void rank_in_ranges(Context& context, int64_t rows, const ItemRanges& ranges, Ranking<T> out, Sweep sweep) {
  if (ranges.count == 1) return sweep(Lists<T>{out, nullptr});
  const int64_t kept = ranges.count * out.k;
  const Ranking<T> lists{context.scratch<int64_t>(rows * kept), context.scratch<T>(rows * kept), out.k};
  sweep(Lists<T>{lists, nullptr});
  const Pattern nothing{nullptr, nullptr, nullptr, rows, rows, kept, 0};
  sweep_scores<T>(context, lists.scores, nothing, {kept, 0, 1}, Lists<T>{out, lists.indices});
}

}  // namespace

template <class T>
void top_k(Context& context, const T* users, const T* items, int64_t width, Pattern exclude, Ranking<T> out) {
  if (exclude.rows == 0 || out.k == 0) return;
  const ProductSweep<T> sweep(exclude, 32 * out.k);
  rank_in_ranges(context, exclude.rows, sweep.ranges, out,
                 [&](Lists<T> lists) { sweep.run(context, users, items, width, exclude, lists); });
}

template <class T>
void top_k_scores(Context& context, const T* scores, Pattern exclude, Ranking<T> out) {
  if (exclude.rows == 0 || out.k == 0) return;
  const ItemRanges ranges = score_ranges(exclude, 32 * out.k);
  rank_in_ranges(context, exclude.rows, ranges, out,
                 [&](Lists<T> lists) { sweep_scores(context, scores, exclude, ranges, lists); });
}

RP_INSTANTIATE(top_k);
RP_INSTANTIATE(top_k_scores);

}  // namespace recproof
