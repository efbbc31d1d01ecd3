#include "core/count_ranks.h"

#include "cpu/panel_lists.h"
#include "cpu/parallel.h"

namespace recproof {
namespace {

// Counts per lane.
template <class T>
struct Tally {
  using Counts = Whole<T>;
  Vec<T> bar;
  Counts higher{}, level{};

  RP_HD void add(Vec<T> scores) {
    higher = scores > bar ? higher + 1 : higher;
    level = scores == bar ? level + 1 : level;
  }
};

template <class T, int N>
void count_panel(const T* users, const T* items, int64_t width, const Pattern& exclude, Span rows, RankCounts out,
                 Ranking<T> top) {
  using Tiles = Panel<T, N>;
  constexpr int L = kLanes<T>;
  const Tiles panel(users, rows, items, width);
  std::vector<Tally<T>> tallies(out.count * N);
  // The targets go through the same arithmetic as the other items, so that equal items tie.
  for (int64_t t = 0; t < out.count; ++t) {
    typename Tiles::Scores sums;
    panel.score([&](int) { return out.targets[t]; }, sums);
    for (int v = 0; v < N; ++v) tallies[t * N + v].bar = sums[0][v];
  }
  using Bits = typename Tally<T>::Counts;
  const Bits lane_bits = (Bits{} + 1) << __builtin_convertvector(iota<T>(), Bits);
  std::vector<Best<T>> best(rows.size(), Best<T>(top.k, exclude.cols));
  PanelLists<T, N> lists(best.data(), rows.size());
  panel.each_tile({0, exclude.cols}, exclude, [&](int64_t first, auto& sums, const uint64_t* barred) RP_INLINE {
    RP_UNROLL
    for (int v = 0; v < N; ++v) {
      RP_UNROLL
      for (int i = 0; i < Tiles::kTile; ++i) {
        sums[i][v] = lane_bits & static_cast<uint16_t>(barred[i] >> v * L) ? splat<Vec<T>>(NAN) : sums[i][v];
      }
      for (int64_t t = 0; t < out.count; ++t) {
        Tally<T> tally = tallies[t * N + v];
        RP_UNROLL
        for (int i = 0; i < Tiles::kTile; ++i) tally.add(sums[i][v]);
        tallies[t * N + v] = tally;
      }
    }
    lists.offer(first, sums, barred);
  });
  for (int u = 0; u < rows.size(); ++u) {
    best[u].write(top, rows.begin + u);
    for (int64_t t = 0; t < out.count; ++t) {
      const Tally<T>& tally = tallies[t * N + u / L];
      out.write(exclude, rows.begin + u, t, tally.bar[u % L], tally.higher[u % L], tally.level[u % L]);
    }
  }
}

}  // namespace

template <class T>
void count_ranks(Context&, const T* users, const T* items, int64_t width, Pattern exclude, RankCounts out,
                 Ranking<T> top) {
  for (int64_t t = 0; t < out.count; ++t) out.check(t, exclude.cols);
  parallel_ranges(exclude.rows, kPanelUsers<T>, [&](int64_t begin, int64_t end) {
    count_panel<T, kPanelVectors>(users, items, width, exclude, {begin, end}, out, top);
  });
}

template <class T>
void count_ranks_scores(Context&, const T* scores, Pattern exclude, RankCounts out) {
  for (int64_t t = 0; t < out.count; ++t) out.check(t, exclude.cols);
  parallel_ranges(exclude.rows, grain_for(exclude.cols * out.count), [&](int64_t begin, int64_t end) {
    std::vector<T> candidates(exclude.cols + kLanes<T>, NAN);
    for (int64_t r = begin; r < end; ++r) {
      const T* row = scores + r * exclude.cols;
      std::copy_n(row, exclude.cols, candidates.begin());
      const Span span = excluded(exclude, r);
      for (int64_t p = span.begin; p < span.end; ++p) candidates[exclude.indices[p]] = NAN;
      for (int64_t t = 0; t < out.count; ++t) {
        Tally<T> tally{splat<Vec<T>>(row[out.targets[t]])};
        for (int64_t col = 0; col < exclude.cols; col += kLanes<T>) tally.add(load(&candidates[col]));
        out.write(exclude, r, t, row[out.targets[t]], sum_lanes(tally.higher), sum_lanes(tally.level));
      }
    }
  });
}

RP_INSTANTIATE(count_ranks);
RP_INSTANTIATE(count_ranks_scores);

}  // namespace recproof
