// A row's overlaps are tallied through its columns' lists of rows, so the work is the sum of the squared column sizes.
#include "core/overlaps.h"

#include <atomic>

#include "cpu/parallel.h"

namespace recproof {
namespace {

// Each worker takes the next row in turn, with a tally of its own. Calls found(worker, row, partner, overlap).
template <class Found>
void for_each_pair(const OverlapRule& rule, int workers, Found found) {
  const Pattern &matrix = rule.matrix, &transposed = rule.transposed;
  std::atomic<int64_t> next = 0;
  parallel_for(workers, [&](int64_t worker) {
    std::vector<int32_t> tally(matrix.rows);
    std::vector<Span> later;
    for (int64_t row; (row = next++) < matrix.rows;) {
      const Span cols = matrix.row(row);
      if (cols.size() < rule.least) continue;
      check_interrupt();
      later.clear();
      int64_t work = 0;
      for (int64_t p = cols.begin; p < cols.end; ++p) {
        const Span sharers = transposed.row(matrix.indices[p]);
        const Span rest{lower_bound(transposed.indices, sharers.begin, sharers.end, row + 1), sharers.end};
        RP_UNROLL_BY(4)
        for (int64_t q = rest.begin; q < rest.end; ++q) ++tally[transposed.indices[q]];
        later.push_back(rest);
        work += rest.size();
      }
      const auto take = [&](int64_t partner) {
        const int32_t overlap = tally[partner];
        tally[partner] = 0;
        if (overlap >= rule.least && overlap > rule.levels[row] * rule.levels[partner]) {
          found(worker, row, partner, overlap);
        }
      };
      if (work > matrix.rows - row) {
        for (int64_t partner = row + 1; partner < matrix.rows; ++partner) take(partner);
      } else {
        for (const Span rest : later) {
          for (int64_t q = rest.begin; q < rest.end; ++q) take(transposed.indices[q]);
        }
      }
    }
  });
}

}  // namespace

void count_overlaps(Context&, OverlapRule rule, int64_t* pairs, int64_t* totals) {
  const int64_t rows = rule.matrix.rows;
  const int workers = thread_count();
  std::vector<int64_t> counts(workers * rows), sums(workers * rows);
  for_each_pair(rule, workers, [&](int64_t worker, int64_t row, int64_t partner, int32_t overlap) {
    ++counts[worker * rows + row];
    sums[worker * rows + row] += overlap;
    sums[worker * rows + partner] += overlap;
  });
  for (int64_t row = 0; row < rows; ++row) {
    pairs[row] = totals[row] = 0;
    for (int64_t p = row; p < workers * rows; p += rows) pairs[row] += counts[p], totals[row] += sums[p];
  }
}

void list_overlaps(Context&, OverlapRule rule, const int64_t* indptr, int32_t* partners, int32_t* overlaps) {
  std::vector<int64_t> next(indptr, indptr + rule.matrix.rows);
  for_each_pair(rule, thread_count(), [&](int64_t, int64_t row, int64_t partner, int32_t overlap) {
    partners[next[row]] = partner;
    overlaps[next[row]++] = overlap;
  });
}

}  // namespace recproof
