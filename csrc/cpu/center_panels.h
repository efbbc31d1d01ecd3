// Centers are scored from panels: transposed copies of a few vectors' worth of them, so that each stored rating
// multiplies one contiguous row, and a panel stays in cache while all the ratings pass.
#pragma once

#include "core/kmeans.h"
#include "cpu/parallel.h"
#include "cpu/rows.h"

namespace recproof {

// A small run stays on one thread: passing its centers between cores at every step costs more than sharing saves.
template <class T>
int64_t grain_in(const Clustering<T>& state, int64_t cost) {
  const int64_t k = state.settings.clusters;
  const int64_t step = (state.matrix.nnz + state.matrix.rows) * ceil_div(k, kLanes<T>) + k * state.matrix.cols;
  return step < 1 << 20 ? INT32_MAX : grain_for(cost);
}

template <class T>
class CenterPanels {
 public:
  // Up to this width weighted_rows adds in one order, so a center's score does not depend on its slot.
  static constexpr int L = kLanes<T>, kWidth = 4 * L;

  CenterPanels(Context& context, int64_t capacity, int64_t cols)
      : cols_(cols), memory_(context.scratch<T>(ceil_div(capacity, L) * L * cols)) {}

  // Gives these clusters, in ascending order, a slot each. Their contents are still to be written.
  void hold(const std::vector<int32_t>& clusters) {
    clusters_ = clusters;
    norms_.assign(ceil_div(clusters.size(), L) * L, INFINITY);
  }

  int64_t slots() const { return norms_.size(); }
  // Of the panel that starts at slot `first`.
  int width(int64_t first) const { return std::min<int64_t>(kWidth, slots() - first); }
  const T* panel(int64_t first) const { return memory_ + first * cols_; }

  // Fills the slots, in order, with rows of the matrix.
  void write_rows(const Clustering<T>& state, const std::vector<int32_t>& rows) {
    std::fill_n(memory_, slots() * cols_, T(0));
    for (size_t slot = 0; slot < rows.size(); ++slot) {
      const Span row = state.matrix.row(rows[slot]);
      const auto [to, stride] = column(slot);
      for (int64_t p = row.begin; p < row.end; ++p) to[state.matrix.indices[p] * stride] = state.values[p];
      norms_[slot] = state.row_norms[rows[slot]];
    }
  }

  // Copies the clusters' centers, L slots at a time, where `stale` says that one of those needs it.
  template <class Stale>
  void write_centers(const Clustering<T>& state, Stale stale) {
    const int64_t count = clusters_.size();
    parallel_ranges(slots() / L, grain_in(state, L * cols_), [&](int64_t begin, int64_t end) {
      for (int64_t first = begin * L; first < end * L; first += L) {
        const int held = lanes_before<T>(first, count);
        if (std::none_of(&clusters_[first], &clusters_[first] + held, stale)) continue;
        const T* from[L];
        for (int lane = 0; lane < L; ++lane) {
          const int64_t cluster = clusters_[first + std::min(lane, held - 1)];
          from[lane] = state.centers + cluster * cols_;
          if (lane < held) norms_[first + lane] = state.center_norms[cluster];
        }
        const auto [to, stride] = column(first);
        for (int64_t col = 0; col < cols_; col += L) {
          const int size = lanes_before<T>(col, cols_);
          Vec<T> tile[L];
          RP_UNROLL
          for (int lane = 0; lane < L; ++lane) tile[lane] = load(from[lane] + col, size);
          transpose(tile);
          RP_UNROLL
          for (int lane = 0; lane < L; ++lane) {
            if (lane < size) store(to + (col + lane) * stride, tile[lane]);
          }
        }
      }
    });
  }

  // found[i] = the nearest of these centers to rows[i].
  void search(const Clustering<T>& state, const std::vector<int32_t>& rows, Nearest<T>* found) const {
    const Pattern& matrix = state.matrix;
    const int64_t count = rows.size(), grain = grain_in(state, L * (4 * matrix.mean_row_size() + 16));
    std::vector<Batch> earlier(slots() > kWidth ? ceil_div(count, L) : 0);
    for (int64_t first = 0; first < slots(); first += kWidth) {
      parallel_ranges(ceil_div(count, L), grain, [&](int64_t begin, int64_t end) {
        alignas(Vec<T>) T dots[L][kWidth] = {};
        for (int64_t batch = begin; batch < end; ++batch) {
          for (int lane = 0; lane < lanes_before<T>(batch * L, count); ++lane) {
            const Span row = matrix.row(rows[batch * L + lane]);
            weighted_rows(matrix.indices + row.begin, state.values + row.begin, row.size(), panel(first), width(first),
                          false, dots[lane]);
          }
          const Batch best = compared(first ? earlier[batch] : Batch{}, first, dots);
          if (first + kWidth < slots()) {
            earlier[batch] = best;
            continue;
          }
          for (int lane = 0; lane < lanes_before<T>(batch * L, count); ++lane) {
            found[batch * L + lane] = {best.score[lane], best.bound[lane], clusters_[best.slot[lane]]};
          }
        }
      });
    }
  }

 private:
  // A Nearest for a row in each lane.
  struct Batch {
    Vec<T> score = splat<Vec<T>>(INFINITY), bound = score;
    Whole<T> slot{};
  };

  std::pair<T*, int64_t> column(int64_t slot) const {
    const int64_t first = slot / kWidth * kWidth;
    return {memory_ + first * cols_ + slot - first, width(first)};
  }

  // Takes in a panel, given the rows' products with its centers.
  Batch compared(Batch batch, int64_t first, const T (&dots)[L][kWidth]) const {
    for (int offset = 0; offset < width(first); offset += L) {
      Vec<T> tile[L];
      RP_UNROLL
      for (int lane = 0; lane < L; ++lane) {
        tile[lane] = center_score(load(&norms_[first + offset]), load(dots[lane] + offset));
      }
      transpose(tile);
      Whole<T> slot = Whole<T>{} + static_cast<int32_t>(first + offset);
      RP_UNROLL
      for (int center = 0; center < L; ++center, slot += 1) {
        batch.slot = tile[center] < batch.score ? slot : batch.slot;
        batch.bound = lesser(batch.bound, greater(batch.score, tile[center]));
        batch.score = lesser(batch.score, tile[center]);
      }
    }
    return batch;
  }

  int64_t cols_;
  T* memory_;
  std::vector<int32_t> clusters_;
  std::vector<T> norms_;
};

}  // namespace recproof
