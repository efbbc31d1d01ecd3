// The best items of each user of a panel.
#pragma once

#include "cpu/best.h"
#include "cpu/panel.h"

namespace recproof {

template <class T, int N>
class PanelLists {
 public:
  using Scores = typename Panel<T, N>::Scores;

  PanelLists(Best<T>* lists, int64_t users) : lists_(lists) {
    for (int u = 0; u < N * L; ++u) thresholds_[u] = u < users ? lists[u].threshold() : T(INFINITY);
  }

  // Takes a tile as Panel::each_tile gives it.
  RP_HD void offer(int64_t first, const Scores& sums, const uint64_t* barred) {
    if (first > kSettled && !any_above(sums)) return;
    T scores[kTile][N * L];
    uint64_t hits[kTile] = {};
    RP_UNROLL
    for (int i = 0; i < kTile; ++i) {
      RP_UNROLL
      for (int v = 0; v < N; ++v) {
        store(scores[i] + v * L, sums[i][v]);
        hits[i] |= uint64_t{greater_bits<T>(sums[i][v], load(thresholds_ + v * L))} << v * L;
      }
    }
    for (int i = 0; i < kTile; ++i) {
      for (uint64_t left = hits[i] & ~barred[i]; left; left &= left - 1) {
        const int u = std::countr_zero(left);
        lists_[u].offer({scores[i][u], static_cast<int32_t>(first + i)});
        thresholds_[u] = lists_[u].threshold();
      }
    }
  }

 private:
  static constexpr int L = kLanes<T>, kTile = Panel<T, N>::kTile;
  static constexpr int64_t kSettled = 8192;  // after this many items, few tiles change a list

  RP_HD bool any_above(const Scores& sums) const {
    uint32_t any = 0;
    RP_UNROLL
    for (int v = 0; v < N; ++v) {
      Vec<T> top = load(thresholds_ + v * L);
      RP_UNROLL
      for (int i = 0; i < kTile; ++i) top = sums[i][v] > top ? sums[i][v] : top;
      any |= greater_bits<T>(top, load(thresholds_ + v * L));
    }
    return any;
  }

  Best<T>* lists_;
  T thresholds_[N * L];
};

}  // namespace recproof
