// Two ways to compare rows with all others. A panel spreads a vector of rows out densely and streams the matrix past
// them, which costs rows x ratings / lanes. A walk follows one row's columns, which costs its co-ratings.
#pragma once

#include <atomic>
#include <numeric>

#include "core/similarity.h"
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof::knn {

constexpr int kStrips = 4, kPanelRows = kStrips * kLanes<float>;

// A value for each row of a panel.
struct PanelLine {
  Vec<float> strips[kStrips];

  float& operator[](int lane) { return reinterpret_cast<float*>(strips)[lane]; }
};

// Calls body(take) on each thread, where take() gives the next of `tasks`, or -1. So a thread can keep its buffers.
template <class Body>
void parallel_workers(int64_t tasks, Body body) {
  std::atomic<int64_t> next = 0;
  parallel_for(std::min<int64_t>(tasks, thread_count()), [&](int64_t) {
    body([&] {
      check_interrupt();
      const int64_t task = next.fetch_add(1, std::memory_order_relaxed);
      return task < tasks ? task : -1;
    });
  });
}

// Where each value's run starts once the keys are sorted, and where the last ends.
template <class Key>
int64_t* run_starts(Context& context, const Key* keys, int64_t count, int64_t limit) {
  int64_t* starts = context.scratch<int64_t>(limit + 1);
  std::fill_n(starts, limit + 1, 0);
  for (int64_t p = 0; p < count; ++p) ++starts[keys[p] + 1];
  std::partial_sum(starts, starts + limit + 1, starts);
  return starts;
}

struct Comparison {
  Similarity rule;
  int layers;
  Side rows, columns;  // until add_columns, the columns have only their starts
  float* means;        // layers x rows

  // `predicted` is the number of layers that are centered as well.
  Comparison(Context& context, const Layers& ratings, Similarity rule, int predicted);
  void add_columns(Context& context, bool compared, int predicted);

  // One layer alone.
  Comparison only(int layer) const {
    Comparison part = *this;
    part.layers = 1, part.rows = rows.from_layer(layer), part.columns = columns.from_layer(layer);
    part.means += layer * rows.count;
    return part;
  }

  // Estimates in cycles: of a panel against all rows, and of the walks for some rows.
  double panel_cost() const;
  double walk_cost(Span entries) const;
};

template <template <class> class Sums>
class Panel {
 public:
  // Calls emit(row, similarities) for the rows before `end`, with a lane for each of `members` and 0 in the others.
  template <class Emit>
  void compare(const Comparison& data, const int32_t* members, int count, int64_t end, Emit emit) {
    const Vec<float> empty = splat<Vec<float>>(kEmpty);
    cells_.resize(data.columns.count * data.layers, {empty, empty, empty, empty});
    spread(data, members, count, [&](int64_t p) { return data.rows.compared[p]; });
    for (int64_t row = 0; row < end; ++row) {
      PanelLine line;
      for (int strip = 0; strip < kStrips; strip += kTogether) compare_strips(data, row, strip, line.strips + strip);
      emit(row, line);
    }
    spread(data, members, count, [](int64_t) { return kEmpty; });
  }

 private:
  static constexpr int kTogether = std::min<int>(kStrips, kRegisters / 2 * sizeof(float) / sizeof(Sums<float>));

  template <class Value>
  void spread(const Comparison& data, const int32_t* members, int count, Value value) {
    for (int lane = 0; lane < count; ++lane) {
      const Span span = data.rows.span(members[lane]);
      for (int64_t layer = 0; layer < data.layers; ++layer) {
        for (int64_t p = span.begin; p < span.end; ++p) {
          cells_[int64_t{data.rows.indices[p]} * data.layers + layer][lane] = value(layer * data.rows.nnz + p);
        }
      }
    }
  }

  RP_HD void compare_strips(const Comparison& data, int64_t row, int strip, Vec<float>* out) const {
    const Similarity rule = data.rule;
    const Span span = data.rows.span(row);
    const int64_t layers = data.layers, nnz = data.rows.nnz;
    Blend<Vec<float>> blends[kTogether] = {};
    for (int round = 0; round < rule.rounds(layers); ++round) {
      Sums<Vec<float>> sums[kTogether] = {};
      const float* values = data.rows.compared + round * nnz;
      for (int64_t p = span.begin; p < span.end; ++p) {
        const PanelLine* cell = &cells_[data.rows.indices[p] * layers + round];
        RP_UNROLL
        for (int s = 0; s < kTogether; ++s) {
          sums[s].add(
              rule, layers, [&](int layer) RP_INLINE { return cell[layer].strips[strip + s]; },
              [&](int layer) RP_INLINE { return values[layer * nnz + p]; });
        }
      }
      RP_UNROLL
      for (int s = 0; s < kTogether; ++s) {
        if (rule.across == Across::kNone) {
          out[s] = similarity_of(rule, sums[s]);
        } else {
          blends[s].add(rule, sums[s]);
          if (round == layers - 1) out[s] = blends[s].result(rule);
        }
      }
    }
  }

  std::vector<PanelLine> cells_;  // columns x layers, all empty between calls
};

template <template <class> class Sums>
class Walk {
 public:
  // Calls emit(other, similarity) for the other rows whose similarity is not 0, in no particular order.
  template <class Emit>
  void compare(const Comparison& data, int32_t row, Emit emit) {
    const Similarity rule = data.rule;
    const bool blended = rule.across != Across::kNone;
    sums_.resize(data.rows.count);
    if (blended) blends_.resize(data.rows.count);
    int64_t count = 0;
    for (int round = 0; round < rule.rounds(data.layers); ++round) {
      int64_t t = count;
      count = add_columns(data, row, round, count);
      for (; blended && t < count; ++t) blends_[met_[t]].add(rule, std::exchange(sums_[met_[t]], {}));
    }
    // A row that is listed again finds its sums cleared.
    for (int64_t t = 0; t < count; ++t) {
      const int32_t other = met_[t];
      const float similarity = blended ? std::exchange(blends_[other], {}).result(rule)
                                       : similarity_of(rule, std::exchange(sums_[other], {}));
      if (similarity != 0 && other != row) emit(other, similarity);
    }
  }

 private:
  // Appends the rows that it meets to the first `count` of met_, and returns their new number.
  int64_t add_columns(const Comparison& data, int32_t row, int round, int64_t count) {
    const Similarity rule = data.rule;
    const Side rows = data.rows.from_layer(round), columns = data.columns.from_layer(round);
    const Span span = rows.span(row);
    for (int64_t p = span.begin; p < span.end; ++p) {
      // Short columns lie all over memory, so the next ones are asked for early.
      if (p + 4 < rows.nnz) __builtin_prefetch(&columns.starts[rows.indices[p + 4]]);
      if (p + 1 < rows.nnz) {
        const Span next = columns.span(rows.indices[p + 1]);
        for (int64_t q = next.begin; q < std::min(next.end, next.begin + 256); q += 16) {
          __builtin_prefetch(&columns.indices[q]), __builtin_prefetch(&columns.compared[q]);
        }
      }
      const float own = rows.compared[p];
      if (!is_given(own)) continue;
      const Span column = columns.span(rows.indices[p]);
      if (count + column.size() > std::ssize(met_)) met_.resize(2 * (count + column.size()));
      Sums<float>* sums = sums_.data();
      int32_t* met = met_.data();
      for (int64_t q = column.begin; q < column.end; ++q) {
        const int32_t other = met[count++] = columns.indices[q];
        __builtin_prefetch(&sums[columns.indices[std::min(q + 32, column.end - 1)]]);
        Sums<float> sum = sums[other];
        sum.add(
            rule, data.layers, [&](int layer) RP_INLINE { return layer ? rows.compared[layer * rows.nnz + p] : own; },
            [&](int layer) RP_INLINE { return columns.compared[layer * rows.nnz + q]; });
        sums[other] = sum;
      }
    }
    return count;
  }

  std::vector<Sums<float>> sums_;  // per row, all zero between calls
  std::vector<Blend<float>> blends_;
  std::vector<int32_t> met_;
};

}  // namespace recproof::knn
