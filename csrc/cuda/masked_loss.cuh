// What both masked losses share: how warps divide the stored entries, and the last step of the sum.
#pragma once

#include "core/masked_loss.h"
#include "cuda/reduce.cuh"

namespace recproof {

// `ways` warps share each row, taking turns at runs of 32 entries. Few rows get more warps each, to fill the card.
struct RowShares {
  int64_t rows;
  int ways;

  explicit RowShares(const Pattern& pattern)
      : rows(pattern.rows),
        ways(std::clamp<int64_t>(std::min(32768 / std::max<int64_t>(rows, 1), ceil_div(pattern.cols, 32)), 1, 64)) {}
  Shape shape() const { return warp_each(rows * ways); }

  // Shares of the same turn are neighbors, so that the blocks of late turns, which only long rows reach, end at once.
  RP_DEVICE int64_t row() const { return static_cast<uint32_t>(grid_warp()) % static_cast<uint32_t>(rows); }
  RP_DEVICE int turn() const { return static_cast<uint32_t>(grid_warp()) / static_cast<uint32_t>(rows); }
  // This warp takes the runs that begin at begin, begin + stride(), ...
  RP_DEVICE Span span(const Pattern& pattern) const {
    if (turn() >= ways) return {0, 0};
    const Span whole = pattern.row(row());
    return {whole.begin + 32 * turn(), whole.end};
  }
  RP_DEVICE int stride() const { return 32 * ways; }
};

template <class T>
struct WriteLoss {
  Reduced<T> out;
  double more_weight;

  RP_DEVICE void operator()(const double (&sums)[2]) const { out.write({sums[0], sums[1] + more_weight}); }
};

// Sums rows of (loss, weight) into `out`.
template <class T>
void finish_loss(Context& context, const double* parts, int64_t count, Reduced<T> out, double more_weight = 0) {
  launch(context, finish_sums<double, 2, WriteLoss<T>>, {1, kThreads}, parts, count, {out, more_weight});
}

}  // namespace recproof
