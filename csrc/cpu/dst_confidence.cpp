#include "core/dst_confidence.h"

#include "cpu/entries.h"
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof {

static void operator+=(MinMax& range, const MinMax& other) {
  range = {std::min(range.low, other.low), std::max(range.high, other.high)};
}

static MinMax value_range(const float* values, int64_t count) {
  constexpr int L = kLanes<float>;
  MinMax range{INFINITY, -INFINITY};
  Vec<float> low = splat<Vec<float>>(INFINITY), high = -low;
  int64_t p = 0;
  for (; p + L <= count; p += L) {
    const Vec<float> v = load(values + p);
    low = v < low ? v : low;
    high = v > high ? v : high;
  }
  for (int lane = 0; lane < L; ++lane) range += {low[lane], high[lane]};
  for (; p < count; ++p) range += {values[p], values[p]};
  return range;
}

static std::vector<Moments> item_moments(const Pattern& ratings, const float* values) {
  const FixedPoint fixed(value_range(values, ratings.nnz), ratings.stored_rows);
  // A table per thread, as long as the entries outnumber the tables' cells.
  const int64_t parts = std::clamp<int64_t>(ratings.nnz / (4 * ratings.cols + grain_for(8)), 1, thread_count());
  std::vector<std::vector<Moments>> tables(parts);
  parallel_for(parts, [&](int64_t part) {
    tables[part].resize(ratings.cols);
    Moments* table = tables[part].data();
    const int32_t* indices = ratings.indices;
    constexpr int kRun = 256;
    for (int64_t first = part * ratings.nnz / parts, end = (part + 1) * ratings.nnz / parts; first < end;
         first += kRun) {
      const int count = std::min<int64_t>(kRun, end - first);
      int32_t steps[kRun];
      for (int e = 0; e < count; ++e) steps[e] = fixed(values[first + e]);
      for (int e = 0; e < count; ++e) {
        Moments& item = table[indices[first + e]];
        item.count += 1, item.sum += steps[e], item.squares += int64_t{steps[e]} * steps[e];
      }
    }
  });
  for (int64_t part = 1; part < parts; ++part) {
    for (int64_t col = 0; col < ratings.cols; ++col) {
      Moments &total = tables[0][col], &more = tables[part][col];
      total.count += more.count, total.sum += more.sum, total.squares += more.squares;
    }
  }
  return std::move(tables[0]);
}

void dst_confidence(Context&, Pattern ratings, const float* values, bool invert_variance, bool dense, float* out) {
  const std::vector<Moments> moments = item_moments(ratings, values);
  std::vector<float> spreads(ratings.cols);
  parallel_ranges(ratings.cols, grain_for(16), [&](int64_t begin, int64_t end) {
    for (int64_t col = begin; col < end; ++col) spreads[col] = moments[col].variance();
  });
  const MinMax variances = value_range(spreads.data(), ratings.cols);
  int64_t shortest = INT64_MAX, longest = 0;
  for (int64_t r = 0; r < ratings.stored_rows; ++r) {
    const int64_t length = ratings.indptr[r + 1] - ratings.indptr[r];
    shortest = std::min(shortest, length), longest = std::max(longest, length);
  }
  const MinMax lengths{static_cast<double>(shortest), static_cast<double>(longest)};
  std::vector<ItemTerms> items(ratings.cols);
  parallel_ranges(ratings.cols, grain_for(16), [&, variances, invert_variance](int64_t begin, int64_t end) {
    for (int64_t col = begin; col < end; ++col) {
      items[col] = ItemTerms::of(moments[col].count, spreads[col], ratings.stored_rows, variances, invert_variance);
    }
  });
  const auto activity_of = [&ratings, lengths](int64_t r) -> float { return lengths(ratings.row(r).size()); };
  if (dense) {
    return parallel_ranges(ratings.rows, grain_for(ratings.cols), [&](int64_t begin, int64_t end) {
      const ItemTerms* __restrict terms = items.data();
      for (int64_t r = begin; r < end; ++r) {
        const float activity = activity_of(r);
        for (int64_t col = 0; col < ratings.cols; ++col) out[r * ratings.cols + col] = terms[col].confidence(activity);
      }
    });
  }
  parallel_ranges(ratings.nnz, grain_for(4), [&](int64_t begin, int64_t end) {
    constexpr int kRun = 4096;
    const ItemTerms* __restrict terms = items.data();
    for (int64_t first = begin; first < end; first += kRun) {
      const int count = std::min<int64_t>(kRun, end - first);
      float activities[kRun + kOvershoot];
      repeat_by_row(ratings, first, count, activity_of, activities);
      for (int e = 0; e < count; ++e) out[first + e] = terms[ratings.indices[first + e]].confidence(activities[e]);
    }
  });
}

}  // namespace recproof
