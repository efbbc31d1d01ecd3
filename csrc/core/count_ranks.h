// Where a few target items stand among each user's candidates.
#pragma once

#include "core/top_k.h"

namespace recproof {

// For each user and target: how many other items that are not excluded score above it, and how many the same. A target
// that cannot be ranked gets above = -1.
struct RankCounts {
  const int64_t* targets;
  int64_t count;
  int32_t *above, *tied;  // users x count

  RP_HD void check(int64_t target, int64_t items) const {
    check_range(targets[target] >= 0 && targets[target] < items, "a target is out of range");
  }

  // `level` counts the target too, unless the user excludes it.
  template <class T>
  RP_HD void write(const Pattern& exclude, int64_t user, int64_t target, T score, int32_t higher, int32_t level) const {
    const Span row = excluded(exclude, user);
    const int64_t p = lower_bound(exclude.indices, row.begin, row.end, targets[target]);
    const bool ranked = score > Candidate<T>::none().score,
               counted = p == row.end || exclude.indices[p] != targets[target];
    above[user * count + target] = ranked ? higher : -1;
    tied[user * count + target] = ranked ? level - counted : 0;
  }
};

// Also fills `top` as top_k does, which on the CPU needs no second pass over the products.
template <class T>
void count_ranks(Context& context, const T* users, const T* items, int64_t width, Pattern exclude, RankCounts out,
                 Ranking<T> top);

template <class T>
void count_ranks_scores(Context& context, const T* scores, Pattern exclude, RankCounts out);

}  // namespace recproof
