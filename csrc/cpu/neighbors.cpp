#include "core/neighbors.h"

#include <bit>
#include <mutex>

#include "cpu/best.h"
#include "cpu/similarity.h"

namespace recproof::knn {
namespace {

void finish(Best<float>& best, const Ranking<float>& out, int64_t row) {
  best.finish(out, row);
  std::replace(out.scores + row * out.k, out.scores + (row + 1) * out.k, Candidate<float>::none().score, 0.f);
}

template <template <class> class Sums>
void by_walks(const Comparison& data, const Ranking<float>& out) {
  constexpr int64_t kTaskRows = 64;
  parallel_workers(ceil_div(data.rows.count, kTaskRows), [&](auto take) {
    Walk<Sums> walk;
    std::vector<Candidate<float>> memory(Best<float>::size_for(out.k, data.rows.count));
    for (int64_t task; (task = take()) >= 0;) {
      for (int64_t row = task * kTaskRows; row < std::min(data.rows.count, (task + 1) * kTaskRows); ++row) {
        Best<float> best(memory.data(), memory.size());
        walk.compare(data, row, [&](int32_t other, float similarity) { best.offer({similarity, other}); });
        finish(best, out, row);
      }
    }
  });
}

// A row's list, which any thread may add to. What it ends up holding does not depend on their order.
struct SharedBest {
  Best<float> best;
  std::mutex lock;
  std::atomic<float> bar = -2;  // a lower similarity need not be offered

  void offer(Candidate<float> candidate) {
    const std::lock_guard guard(lock);
    best.offer(candidate);
    bar.store(std::max(-2.f, best.threshold()), std::memory_order_relaxed);
  }
};

// Similarities are symmetric, so a panel meets only the rows up to its own, and offers each result to both sides.
template <template <class> class Sums>
void by_panels(Context& context, const Comparison& data, const Ranking<float>& out) {
  constexpr int L = kLanes<float>;
  const int64_t rows = data.rows.count, size = Best<float>::size_for(out.k, rows), panels = ceil_div(rows, kPanelRows);
  Candidate<float>* memory = context.scratch<Candidate<float>>(rows * size);
  std::vector<SharedBest> lists(rows);
  for (int64_t row = 0; row < rows; ++row) lists[row].best = Best<float>(memory + row * size, size);
  parallel_workers(panels, [&](auto take) {
    Panel<Sums> panel;
    for (int64_t task; (task = take()) >= 0;) {
      const int32_t first = (panels - 1 - task) * kPanelRows, count = std::min<int64_t>(kPanelRows, rows - first);
      int32_t members[kPanelRows];
      std::iota(members, members + count, first);
      PanelLine bars{};
      for (int lane = 0; lane < count; ++lane) bars[lane] = lists[first + lane].bar;
      panel.compare(data, members, count, first + count, [&](int32_t other, PanelLine& line) {
        const Vec<float> bar = splat<Vec<float>>(other < first ? lists[other].bar.load() : 2);
        uint64_t nonzero = 0, below_own = 0, below_other = 0;
        RP_UNROLL
        for (int s = 0; s < kStrips; ++s) {
          nonzero |= uint64_t{greater_bits<float>(magnitude(line.strips[s]), Vec<float>{})} << s * L;
          below_own |= uint64_t{greater_bits<float>(bars.strips[s], line.strips[s])} << s * L;
          below_other |= uint64_t{greater_bits<float>(bar, line.strips[s])} << s * L;
        }
        if (other >= first) nonzero &= ~(uint64_t{1} << (other - first));
        for (uint64_t left = nonzero & ~below_own; left; left &= left - 1) {
          const int lane = std::countr_zero(left);
          lists[first + lane].offer({line[lane], other});
          bars[lane] = lists[first + lane].bar;
        }
        for (uint64_t left = nonzero & ~below_other; left; left &= left - 1) {
          const int lane = std::countr_zero(left);
          lists[other].offer({line[lane], first + lane});
        }
      });
    }
  });
  parallel_ranges(rows, grain_for(64 * out.k), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) finish(lists[row].best, out, row);
  });
}

}  // namespace

void neighbors(Context& context, Layers ratings, Similarity rule, Ranking<float> out) {
  if (ratings.pattern.rows == 0 || out.k == 0) return;
  Comparison data(context, ratings, rule, 0);
  const double panels = (ceil_div(data.rows.count, kPanelRows) + 1) / 2.;
  const bool dense = panels * data.panel_cost() < data.walk_cost({0, data.rows.nnz});
  if (!dense) data.add_columns(context, true, 0);
  with_sums(rule, [&]<template <class> class Sums>() {
    dense ? by_panels<Sums>(context, data, out) : by_walks<Sums>(data, out);
  });
}

}  // namespace recproof::knn
