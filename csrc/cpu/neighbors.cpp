#include "core/neighbors.h"

#include <bit>
#include <mutex>

#include "cpu/shortlist.h"
#include "cpu/similarity.h"

namespace recproof::knn {
namespace {

void finish(Shortlist& list, const Ranking<float>& out, int64_t row) {
  const int64_t found = list.finish([&](int64_t place, uint64_t key) { out.write(row, place, candidate_of(key)); });
  for (int64_t place = found; place < out.k; ++place) out.write(row, place, no_neighbor());
}

template <template <class> class Sums>
void by_walks(const Comparison& data, const Ranking<float>& out) {
  constexpr int64_t kTaskRows = 64;
  const int64_t rows = data.rows.count, k = std::min(out.k, rows);
  parallel_workers(ceil_div(rows, kTaskRows), [&](auto take) {
    Walk<Sums> walk;
    std::vector<uint64_t> memory(Shortlist::capacity(k));
    for (int64_t task; (task = take()) >= 0;) {
      for (int64_t row = task * kTaskRows; row < std::min(rows, (task + 1) * kTaskRows); ++row) {
        Shortlist list(memory.data(), k);
        walk.compare(data, row, [&](int32_t other, float found) RP_INLINE { list.offer(key_of(found, other)); });
        finish(list, out, row);
      }
    }
  });
}

// The similarity that a row from `first` on must exceed to pass a list's bar. Sparse data has many ties.
float score_to_beat(uint64_t bar, int32_t first) {
  if (bar == 0) return -2;
  const Candidate<float> last = candidate_of(bar);
  return last.index <= first ? last.score : std::nextafter(last.score, -2.f);
}

// A row's list, which any thread may add to. Its best k do not depend on their order.
struct SharedList {
  Shortlist list;
  std::mutex lock;
  std::atomic<uint64_t> bar = 0;

  template <class Use>
  void use(Use use) {
    const std::lock_guard guard(lock);
    use(list);
    bar.store(list.bar(), std::memory_order_relaxed);
  }
};

// Similarities are symmetric, so a panel meets only the rows up to its own, and offers each result to both sides.
template <template <class> class Sums>
void by_panels(Context& context, const Comparison& data, const Ranking<float>& out) {
  constexpr int L = kLanes<float>;
  const int64_t rows = data.rows.count, k = std::min(out.k, rows), capacity = Shortlist::capacity(k);
  const int64_t panels = ceil_div(rows, kPanelRows);
  uint64_t* memory = context.scratch<uint64_t>(rows * capacity);
  std::vector<SharedList> shared(rows);
  for (int64_t row = 0; row < rows; ++row) shared[row].list = Shortlist(memory + row * capacity, k);
  parallel_workers(panels, [&](auto take) {
    Panel<Sums> panel;
    std::vector<uint64_t> own_memory(kPanelRows * capacity);
    for (int64_t task; (task = take()) >= 0;) {
      const int32_t first = task * kPanelRows, count = std::min<int64_t>(kPanelRows, rows - first);
      int32_t members[kPanelRows];
      Shortlist own[kPanelRows];
      PanelLine to_beat{};
      for (int lane = 0; lane < count; ++lane) {
        members[lane] = first + lane, own[lane] = {&own_memory[lane * capacity], k};
        to_beat[lane] = score_to_beat(0, 0);
      }
      panel.compare(data, members, count, first + count, [&](int32_t other, PanelLine& line) {
        const Vec<float> theirs = splat<Vec<float>>(other < first ? score_to_beat(shared[other].bar, first) : 2);
        uint64_t nonzero = 0, for_own = 0, for_other = 0;
        RP_UNROLL
        for (int s = 0; s < kStrips; ++s) {
          nonzero |= uint64_t{greater_bits<float>(magnitude(line.strips[s]), Vec<float>{})} << s * L;
          for_own |= uint64_t{greater_bits<float>(line.strips[s], to_beat.strips[s])} << s * L;
          for_other |= uint64_t{greater_bits<float>(line.strips[s], theirs)} << s * L;
        }
        if (other >= first) nonzero &= ~(uint64_t{1} << (other - first));
        for (uint64_t left = nonzero & for_own; left; left &= left - 1) {
          const int lane = std::countr_zero(left);
          const uint64_t bar = own[lane].bar();
          own[lane].offer(key_of(line[lane], other));
          if (own[lane].bar() != bar) to_beat[lane] = score_to_beat(own[lane].bar(), other);
        }
        if ((nonzero & for_other) == 0) return;
        shared[other].use([&](Shortlist& list) {
          for (uint64_t left = nonzero & for_other; left; left &= left - 1) {
            list.offer(key_of(line[std::countr_zero(left)], first + std::countr_zero(left)));
          }
        });
      });
      for (int lane = 0; lane < count; ++lane) {
        shared[first + lane].use([&](Shortlist& list) { list.offer_all(own[lane]); });
      }
    }
  });
  parallel_ranges(rows, grain_for(16 * out.k), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) finish(shared[row].list, out, row);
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
