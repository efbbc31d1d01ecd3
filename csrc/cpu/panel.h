// Scores of a panel of users for a tile of items at a time, without the score matrix. Each lane is a user, so item
// factors are read where they lie, and a score can be tested while it is still in a register.
#pragma once

#include <bit>
#include <vector>

#include "core/top_k.h"
#include "cpu/strips.h"

namespace recproof {

constexpr int kPanelVectors = kRegisters / 8;
template <class T>
constexpr int64_t kPanelUsers = kPanelVectors * kLanes<T>;

// Up to N vectors of users.
template <class T, int N>
class Panel {
 public:
  static constexpr int L = kLanes<T>, kTile = N <= 2 && N < kPanelVectors ? 8 : 6;
  using Scores = Vec<T>[kTile][N];

  Panel(const T* users, Span rows, const T* items, int64_t width)
      : rows_(rows), items_(items), width_(width), packed_(width * N) {
    for (int u = 0; u < rows.size(); ++u) {
      for (int64_t f = 0; f < width; ++f) packed_[f * N + u / L][u % L] = users[(rows.begin + u) * width + f];
    }
  }

  // Fills `sums` for the items item_at(0), item_at(1), ...
  template <class ItemAt>
  RP_HD void score(ItemAt item_at, Scores& sums) const {
    const T* factors[kTile];
    RP_UNROLL
    for (int i = 0; i < kTile; ++i) {
      factors[i] = items_ + item_at(i) * width_;
      RP_UNROLL
      for (int v = 0; v < N; ++v) sums[i][v] = Vec<T>{};
    }
    for (int64_t f = 0; f < width_; ++f) {
      RP_UNROLL
      for (int i = 0; i < kTile; ++i) {
        RP_UNROLL
        for (int v = 0; v < N; ++v) sums[i][v] += factors[i][f] * packed_[f * N + v];
      }
    }
  }

  // Calls visit(first item, sums, barred) for each tile of a range, in order. barred[i] has a bit for each user who
  // excludes the tile's item i, and all its bits past the range's end.
  template <class Visit>
  RP_HD void each_tile(Span range, const Pattern& exclude, Visit visit) const {
    constexpr int64_t kChunk = 512 * kTile;
    const bool far = needs_prefetch<T>(range.size(), width_);
    Span cursors[N * L];
    for (int u = 0; u < rows_.size(); ++u) {
      const Span row = excluded(exclude, rows_.begin + u);
      cursors[u] = {lower_bound(exclude.indices, row.begin, row.end, range.begin), row.end};
    }
    uint64_t barred[kChunk + kTile];
    for (int64_t chunk = range.begin; chunk < range.end; chunk += kChunk) {
      const int64_t end = std::min(range.end, chunk + kChunk);
      std::fill_n(std::fill_n(barred, end - chunk, 0), kTile, ~uint64_t{0});
      for (int u = 0; u < rows_.size(); ++u) {
        auto [p, stop] = cursors[u];
        for (; p < stop && exclude.indices[p] < end; ++p) barred[exclude.indices[p] - chunk] |= uint64_t{1} << u;
        cursors[u].begin = p;
      }
      for (int64_t first = chunk; first < end; first += kTile) {
        // A tile's short rows read side by side do not look like one stream to the processor.
        for (int64_t at = 0; far && at < kTile * width_; at += kLineBytes / sizeof(T)) {
          __builtin_prefetch(items_ + (first + 2 * kTile) * width_ + at);
        }
        Scores sums;
        score([&](int i) RP_INLINE { return std::min(first + i, end - 1); }, sums);
        visit(first, sums, barred + (first - chunk));
      }
    }
  }

 private:
  Span rows_;
  const T* items_;
  int64_t width_;
  std::vector<Vec<T>> packed_;  // width x N
};

}  // namespace recproof
