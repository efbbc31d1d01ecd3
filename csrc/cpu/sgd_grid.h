// The order of per-rating SGD. Users and items are each cut into the same number of ranges, which makes a grid of
// blocks. The blocks of one wrapped diagonal share no user and no item, so they train at once and in any order with the
// same result (Gemulla, Nijkamp, Haas and Sismanis, KDD 2011). The grid depends on the data alone.
#pragma once

#include <memory>
#include <numeric>

#include "core/philox.h"
#include "cpu/meetings.h"
#include "cpu/simd.h"

namespace recproof {

struct Rating {
  int32_t user, item;
  float value, weight;
};

// Fisher-Yates on the Philox stream (position, stream).
template <class T>
void shuffle(T* items, int64_t count, uint32_t stream, int64_t seed) {
  constexpr int L = kLanes<float>;
  for (int64_t first = 0; first < count; first += L) {
    Vec<uint32_t> words[4] = {iota<uint32_t>() + static_cast<uint32_t>(first), Vec<uint32_t>{} + stream};
    philox<Vec<float>>(words, seed);
    for (int64_t i = first; i < std::min(count, first + L); ++i) {
      std::swap(items[i], items[words[0][i - first] * static_cast<uint64_t>(i + 1) >> 32]);
    }
  }
}

struct Grid {
  int64_t side;
  bool more_users;
  std::vector<int64_t> starts;  // of each block's ratings, row-major
  std::vector<int64_t> diagonals;
  std::unique_ptr<Rating[]> ratings;

  // Ranges hold equal numbers of ratings. Each block is shuffled, so a rating's place in the file does not matter.
  Grid(const Pattern& matrix, const float* values, const float* weights, int64_t seed)
      : side(matrix.nnz < 1 << 14   ? 1
             : matrix.nnz < 1 << 18 ? 4
             : matrix.nnz < 1 << 22 ? 16
                                    : 64),
        more_users(matrix.rows > matrix.cols),
        starts(side * side + 1, matrix.nnz),
        diagonals(side),
        ratings(std::make_unique_for_overwrite<Rating[]>(matrix.nnz)) {
    std::iota(diagonals.begin(), diagonals.end(), 0);
    std::vector<int64_t> item_range(matrix.cols);
    for (int64_t p = 0; p < matrix.nnz; ++p) ++item_range[matrix.indices[p]];
    std::exclusive_scan(item_range.begin(), item_range.end(), item_range.begin(), int64_t{0});
    for (int64_t& before : item_range) before = before * side / matrix.nnz;

    parallel_for(side, [&](int64_t range) {
      const int64_t first = lower_bound(matrix.indptr, 0, matrix.rows, range * matrix.nnz / side);
      const int64_t last = lower_bound(matrix.indptr, 0, matrix.rows, (range + 1) * matrix.nnz / side);
      std::vector<int64_t> next(side);
      for (int64_t p = matrix.indptr[first]; p < matrix.indptr[last]; ++p) ++next[item_range[matrix.indices[p]]];
      std::exclusive_scan(next.begin(), next.end(), next.begin(), matrix.indptr[first]);
      std::copy(next.begin(), next.end(), &starts[range * side]);
      for (int32_t user = first; user < last; ++user) {
        for (int64_t p = matrix.indptr[user]; p < matrix.indptr[user + 1]; ++p) {
          const int32_t item = matrix.indices[p];
          ratings[next[item_range[item]]++] = {user, item, values[p], weights ? weights[p] : 1};
        }
      }
      for (int64_t column = 0, block = range * side; column < side; ++column, ++block) {
        shuffle(&ratings[0] + starts[block], next[column] - starts[block], block, seed);
      }
    });
  }

  // Calls train(begin, end) on every block once an epoch. Each epoch has its own order of diagonals. A lane is a range
  // of the longer side, so that only the shorter side's factors move between cores.
  template <class Train>
  void sweep(Span epochs, int64_t seed, Train train) {
    constexpr int64_t kMostTogether = 64;
    for (int64_t first = epochs.begin; first < epochs.end; first += kMostTogether) {
      std::vector<int64_t> order;
      for (int64_t epoch = first; epoch < std::min(epochs.end, first + kMostTogether); ++epoch) {
        shuffle(diagonals.data(), side, side * side + epoch, seed);
        order.insert(order.end(), diagonals.begin(), diagonals.end());
      }
      const auto partner = [&](int64_t lane, int64_t step) {
        return (lane + (more_users ? side - order[step] : order[step])) % side;
      };
      parallel_meetings(side, order.size(), partner, [&](int64_t lane, int64_t other) {
        const int64_t block = more_users ? lane * side + other : other * side + lane;
        train(&ratings[0] + starts[block], &ratings[0] + starts[block + 1]);
      });
    }
  }
};

}  // namespace recproof
