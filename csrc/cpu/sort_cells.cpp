#include "core/sort_cells.h"

#include <bit>
#include <numeric>

#include "cpu/grouping.h"

namespace recproof {
namespace {

// A stable sort of one row's entries by column. A key is a column above its place in the list.
class RowSorter {
 public:
  explicit RowSorter(int64_t cols) : bits_(std::bit_width(static_cast<uint64_t>(cols - 1))) {}

  void operator()(int32_t* indices, int32_t* order, int64_t size) {
    if (std::is_sorted(indices, indices + size)) return;
    if (std::ssize(keys_) < 2 * size) keys_.resize(2 * size);
    uint64_t *keys = keys_.data(), *spare = keys + size;
    for (int64_t e = 0; e < size; ++e) keys[e] = static_cast<uint64_t>(indices[e]) << 32 | order[e];
    keys = size <= kShort ? by_rank(keys, spare, size) : by_digits(keys, spare, size);
    for (int64_t e = 0; e < size; ++e) indices[e] = keys[e] >> 32, order[e] = static_cast<int32_t>(keys[e]);
  }

 private:
  static constexpr int kShort = 40, kMostBits = 11;

  static uint64_t* by_rank(const uint64_t* keys, uint64_t* out, int64_t size) {
    for (int64_t e = 0; e < size; ++e) {
      int64_t rank = 0;
      for (int64_t other = 0; other < size; ++other) rank += keys[other] < keys[e];
      out[rank] = keys[e];
    }
    return out;
  }

  // A digit has about as many values as the row has entries.
  uint64_t* by_digits(uint64_t* keys, uint64_t* spare, int64_t size) const {
    const int passes = ceil_div(bits_, std::min<int>(kMostBits, std::bit_width(static_cast<uint64_t>(size)) + 1));
    const int bits = ceil_div(bits_, passes), mask = (1 << bits) - 1;
    for (int shift = 32; shift < 32 + bits_; shift += bits, std::swap(keys, spare)) {
      int32_t next[1 << kMostBits];
      std::fill_n(next, mask + 1, 0);
      for (int64_t e = 0; e < size; ++e) ++next[keys[e] >> shift & mask];
      std::exclusive_scan(next, next + mask + 1, next, 0);
      for (int64_t e = 0; e < size; ++e) spare[next[keys[e] >> shift & mask]++] = keys[e];
    }
    return keys;
  }

  int bits_;
  std::vector<uint64_t> keys_;
};

}  // namespace

void sort_cells(Context&, Pairs pairs, int64_t* indptr, int32_t* indices, int32_t* order) {
  const int64_t rows = pairs.row_limit;
  parallel_ranges(pairs.count, grain_for(1), [&](int64_t begin, int64_t end) { pairs.check(begin, end); });
  parallel_groups(pairs.rows, pairs.count, rows, indptr, [=](Span stretch, int64_t* next) {
    for (int64_t e = stretch.begin; e < stretch.end; ++e) {
      const int64_t place = next[pairs.rows[e]]++;
      indices[place] = pairs.cols[e], order[place] = e;
    }
  });
  parallel_ranges(rows, grain_for(8 * (pairs.count / std::max<int64_t>(rows, 1) + 1)), [&](int64_t begin, int64_t end) {
    RowSorter sort(pairs.col_limit);
    for (int64_t r = begin; r < end; ++r) sort(indices + indptr[r], order + indptr[r], indptr[r + 1] - indptr[r]);
  });
}

}  // namespace recproof
