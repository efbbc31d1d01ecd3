// A row's overlaps are tallied through its columns' lists of rows, so the work is the sum of the squared column sizes.
#include "core/overlaps.h"

#include <atomic>
#include <bit>

#include "cpu/parallel.h"
#include "cpu/strips.h"

namespace recproof {
namespace {

struct Pair {
  int32_t partner, overlap;
};

// Takes rows in ascending order, so that its place in each column only ever moves on.
class Worker {
 public:
  explicit Worker(const OverlapRule& rule) : rule_(rule), tally_(rule.matrix.rows), rest_(rule.transposed.rows) {
    for (int64_t col = 0; col < rule.transposed.rows; ++col) rest_[col] = rule.transposed.row(col);
  }

  // A row's pairs with later rows.
  const std::vector<Pair>& pairs_of(int32_t row) {
    pairs_.clear();
    const Span cols = rule_.matrix.row(row);
    if (cols.size() < rule_.least) return pairs_;
    if (add_up(row, cols) > (rule_.matrix.rows - row) / 8) {
      take_all(row);
    } else {
      for (int64_t p = cols.begin; p < cols.end; ++p) {
        for (auto [q, end] = rest_[rule_.matrix.indices[p]]; q < end; ++q) take(row, rule_.transposed.indices[q]);
      }
    }
    return pairs_;
  }

 private:
  // Returns the sum of the tallies.
  int64_t add_up(int32_t row, Span cols) {
    const int32_t *indices = rule_.matrix.indices, *sharers = rule_.transposed.indices;
    int32_t* tally = tally_.data();
    int64_t work = 0;
    for (int64_t p = cols.begin; p < cols.end; ++p) {
      __builtin_prefetch(&rest_[indices[std::min(p + 8, cols.end - 1)]]);
      const Span soon = rest_[indices[std::min(p + 2, cols.end - 1)]];
      for (int64_t q = soon.begin; q < std::min(soon.end, soon.begin + 256); q += kLineBytes / 4) {
        __builtin_prefetch(sharers + q);
      }
      auto [q, end] = rest_[indices[p]];
      while (sharers[q] != row) ++q;
      rest_[indices[p]].begin = ++q, work += end - q;
      RP_UNROLL_BY(4)
      for (; q < end; ++q) ++tally[sharers[q]];
    }
    return work;
  }

  void take(int32_t row, int32_t partner) {
    const int32_t overlap = std::exchange(tally_[partner], 0);
    if (overlap >= rule_.least && overlap > rule_.levels[row] * rule_.levels[partner])
      pairs_.push_back({partner, overlap});
  }

  // As `take` for every later row, a vector at a time.
  void take_all(int32_t row) {
    constexpr int L = kLanes<double>;
    const Vec<double> too_few = splat<Vec<double>>(rule_.least - 1), level = splat<Vec<double>>(rule_.levels[row]);
    int64_t first = row + 1;
    for (; first + L <= rule_.matrix.rows; first += L) {
      VectorOf<int32_t, 4 * L>::type counts;
      memcpy(&counts, &tally_[first], sizeof counts), memset(&tally_[first], 0, sizeof counts);
      const Vec<double> overlaps = __builtin_convertvector(counts, Vec<double>);
      uint32_t hits = greater_bits<double>(overlaps, too_few);
      for (hits &= greater_bits<double>(overlaps, level * load(rule_.levels + first)); hits; hits &= hits - 1) {
        pairs_.push_back({static_cast<int32_t>(first + std::countr_zero(hits)), counts[std::countr_zero(hits)]});
      }
    }
    for (; first < rule_.matrix.rows; ++first) take(row, first);
  }

  OverlapRule rule_;
  std::vector<int32_t> tally_;  // per row, all zero between calls
  std::vector<Span> rest_;      // per column, its entries after the last row that read it
  std::vector<Pair> pairs_;
};

}  // namespace

void find_overlaps(Context&, OverlapRule rule, OverlapList list, int64_t* count, int64_t* totals) {
  const int64_t rows = rule.matrix.rows, workers = thread_count();
  std::vector<int64_t> sums(workers * rows);
  std::atomic<int64_t> next = 0, listed = 0;
  parallel_for(workers, [&](int64_t number) {
    Worker worker(rule);
    int64_t* sum = sums.data() + number * rows;
    for (int64_t row; (row = next++) < rows;) {
      check_interrupt();
      const std::vector<Pair>& pairs = worker.pairs_of(row);
      int64_t place = pairs.empty() ? 0 : listed.fetch_add(pairs.size());
      for (const auto [partner, overlap] : pairs) {
        sum[row] += overlap, sum[partner] += overlap;
        if (place < list.room) list.rows[place] = row, list.partners[place] = partner, list.overlaps[place++] = overlap;
      }
    }
  });
  *count = listed;
  for (int64_t row = 0; row < rows; ++row) {
    totals[row] = 0;
    for (int64_t p = row; p < workers * rows; p += rows) totals[row] += sums[p];
  }
}

}  // namespace recproof
