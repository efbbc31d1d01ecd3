#include "core/sample_pairs.h"

#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof {
namespace {

void draw_negatives(const Pattern& matrix, const int32_t* rows, int count, Vec<uint32_t> words, int32_t* out) {
  constexpr int kTogether = 4;
  for (int first = 0; first < count; first += kTogether) {
    AbsentColumn searches[kTogether];
    int32_t most = 0;
    RP_UNROLL
    for (int n = 0; n < kTogether; ++n) {
      searches[n] = AbsentColumn::start(matrix, rows[std::min(first + n, count - 1)], words[first + n]);
      most = std::max(most, searches[n].left);
    }
    for (; most > 1; most -= most >> 1) {
      RP_UNROLL
      for (AbsentColumn& search : searches) search.step();
    }
    RP_UNROLL
    for (int n = 0; n < kTogether; ++n) {
      if (first + n < count) out[first + n] = searches[n].found();
    }
  }
}

}  // namespace

// A task takes a range of runs through all batches, so their rows stay in its cache.
void sample_pairs(Context&, Pattern matrix, Deal deal) {
  constexpr int L = kLanes<float>;
  const int64_t grain = ceil_div(grain_for(16 * deal.batches * (1 + deal.negatives)), L) * L;
  parallel_ranges(deal.size, grain, [=](int64_t begin, int64_t end) {
    for (int64_t first = begin, first_row = matrix.row_of(begin * deal.batches); first < end; first += L) {
      const int count = lanes_before<float>(first, end);
      const auto words = [&](int64_t index, uint32_t stream) {
        return deal.word<Vec<float>>(iota<uint32_t>() + static_cast<uint32_t>(index), stream);
      };
      const Vec<uint32_t> turns = words(first, 0);
      while (matrix.indptr[first_row + 1] <= first * deal.batches) ++first_row;
      for (int64_t batch = 0; batch < deal.batches; ++batch) {
        int32_t* rows = deal.rows + batch * (1 + deal.negatives) * deal.size + first;
        int32_t* cols = deal.cols + (rows - deal.rows);
        for (int64_t lane = 0, r = first_row; lane < count; ++lane) {
          const int64_t entry = deal.entry(matrix, batch, first + lane, turns[lane]);
          if (entry < matrix.indptr[r]) r = 0;
          while (matrix.indptr[r + 1] <= entry) ++r;
          rows[lane] = r, cols[lane] = matrix.indices[entry];
        }
        for (int64_t n = 1; n <= deal.negatives; ++n) {
          std::copy_n(rows, count, rows + n * deal.size);
          draw_negatives(matrix, rows, count, words(batch * deal.size + first, n), cols + n * deal.size);
        }
      }
    }
  });
}

}  // namespace recproof
