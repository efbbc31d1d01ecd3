// Users and items are each cut into the same number of ranges, which makes a grid of blocks. The blocks of one
// wrapped diagonal share no user and no item, so they train at once and in any order with the same result (Gemulla,
// Nijkamp, Haas and Sismanis, KDD 2011). The grid depends on the data alone.
#include "core/svd.h"

#include <memory>
#include <numeric>

#include "core/philox.h"
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof {
namespace {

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
  std::vector<int64_t> starts;  // of each block's ratings, row-major
  std::unique_ptr<Rating[]> ratings;

  // Ranges hold equal numbers of ratings. Each block is shuffled, so a rating's place in the file does not matter.
  Grid(const Pattern& matrix, const float* values, const float* weights, int64_t seed)
      : side(matrix.nnz < 1 << 14   ? 1
             : matrix.nnz < 1 << 18 ? 4
             : matrix.nnz < 1 << 22 ? 16
                                    : 64),
        starts(side * side + 1, matrix.nnz),
        ratings(std::make_unique_for_overwrite<Rating[]>(matrix.nnz)) {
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
};

// N is the number of vectors in a row of factors, or 0 when they are too many to unroll.
template <int N>
void train_block(const Rating* begin, const Rating* end, const SvdModel model, float rate, float penalty) {
  constexpr int L = kLanes<float>;
  const int64_t width = N ? N * L : model.width;
  for (const Rating* rating = begin; rating < end; ++rating) {
    float* __restrict user = model.user_factors + rating->user * width;
    float* __restrict item = model.item_factors + rating->item * width;
    float& user_bias = model.user_bias[rating->user];
    float& item_bias = model.item_bias[rating->item];
    Vec<float> products[2] = {};
    RP_UNROLL
    for (int64_t f = 0; f < width; f += L) products[N ? f / L % 2 : 0] += load(user + f) * load(item + f);
    const float residual = rating->value - (model.mean + user_bias + item_bias);
    const float step = rate * rating->weight, keep = 1 - step * penalty;
    const float pull = step * (residual - sum_lanes(products[0] + products[1]));
    RP_UNROLL
    for (int64_t f = 0; f < width; f += L) {
      const Vec<float> p = load(user + f), q = load(item + f);
      store(user + f, keep * p + pull * q);
      store(item + f, keep * q + pull * p);
    }
    user_bias = keep * user_bias + pull;
    item_bias = keep * item_bias + pull;
  }
}

}  // namespace

void fit_svd(Context&, Pattern ratings, const float* values, const float* weights, SvdModel model, int64_t epochs,
             float rate, float penalty, int64_t seed) {
  if (ratings.nnz == 0) return;
  const Grid grid(ratings, values, weights, seed);
  constexpr int kMostUnrolled = 16;
  auto* train = train_block<0>;
  if (const int64_t vectors = model.width / kLanes<float>; vectors >= 1 && vectors <= kMostUnrolled) {
    with_count<kMostUnrolled>(vectors, [&]<int N>() { train = train_block<N>; });
  }
  std::vector<int64_t> diagonals(grid.side);
  std::iota(diagonals.begin(), diagonals.end(), 0);
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    shuffle(diagonals.data(), grid.side, grid.side * grid.side + epoch, seed);
    for (const int64_t diagonal : diagonals) {
      parallel_for(grid.side, [&](int64_t column) {
        const int64_t block = (column + diagonal) % grid.side * grid.side + column;
        train(&grid.ratings[0] + grid.starts[block], &grid.ratings[0] + grid.starts[block + 1], model, rate, penalty);
      });
    }
  }
}

}  // namespace recproof
