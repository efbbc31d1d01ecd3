// The similarity of two rows. Every back end adds a pair's common columns in ascending order, so the way in which it
// finds them does not change a bit of the result.
#pragma once

#include "core/math.h"

namespace recproof::knn {

// Numbered as ops/similarity.py lists them.
enum class Measure : int32_t { kPearson, kCosine, kCoratedCosine, kManhattan, kEuclidean, kChebyshev };
enum class Across : int32_t { kNone, kAverage, kWorst };

struct Similarity {
  Measure measure;
  Across across;
  int32_t min_overlap, shrinkage;  // both at least 1

  RP_HD bool is_distance() const { return measure >= Measure::kManhattan; }
  // How many similarities a pair has before they are blended into one.
  RP_HD int rounds(int layers) const { return across == Across::kNone ? 1 : layers; }
};

// One or more ratings per stored entry, NaN where empty.
struct Layers {
  Pattern pattern;
  const float* values;  // count x nnz
  int32_t count;
};

// Once prepared, an empty rating is -0, which adds nothing to a sum of products, and a rating of zero is +0.
constexpr float kEmpty = -0.f;

template <class F>
RP_HD auto is_given(F prepared) {
  return bit_cast<typename Lanes<F>::Bits>(prepared) != 0x80000000u;
}

// The ratings of one layer of a row, a column or the matrix.
struct Tally {
  double count, sum, squares;

  RP_HD void add(float rating) {
    if (rating - rating == 0) count += 1, sum += rating, squares += static_cast<double>(rating) * rating;
  }
  RP_HD double mean_or(double fallback) const { return count > 0 ? sum / count : fallback; }
};

// Turns the ratings of one layer of a row into what the kernels read.
struct RowScale {
  double mean, factor;  // the mean is NaN without ratings

  RP_HD RowScale(const Similarity& rule, const Tally& row) : mean(row.mean_or(NAN)), factor(1) {
    if (rule.is_distance() || row.squares == 0) return;
    // A power of two keeps sums of squares in range and rounds nothing, so that equal similarities stay equal.
    const double norm = ::sqrt(row.squares);
    factor = rule.measure == Measure::kCosine ? 1 / norm : ldexp(1., -ilogb(norm));
  }
  RP_HD float centered(float rating) const { return prepared(rating, deviation(rating)); }
  RP_HD float compared(const Similarity& rule, float rating) const {
    return prepared(rating, (rule.measure == Measure::kPearson ? deviation(rating) : rating) * factor);
  }

 private:
  // A rating within rounding of the mean is the mean: Pearson would magnify the difference into a correlation.
  RP_HD double deviation(float rating) const { return fabs(rating - mean) > 0x1p-23 * fabs(mean) ? rating - mean : 0; }
  static RP_HD float prepared(float rating, double value) {
    return rating - rating == 0 ? static_cast<float>(value) + 0.f : kEmpty;
  }
};

// Prepared ratings, by rows or by columns.
struct Side {
  const int64_t* starts;
  const int32_t* indices;
  float* compared;  // layers x nnz
  float* centered;  // likewise, but only the layers that are predicted
  int64_t count, nnz;

  RP_HD Span span(int64_t line) const { return {starts[line], starts[line + 1]}; }
  RP_HD Side from_layer(int64_t layer) const {
    return {starts, indices, compared + layer * nnz, centered + layer * nnz, count, nnz};
  }
};

// A correlation within rounding of 0 is 0, or its sign would decide at random who is a neighbor.
template <class F>
RP_HD F settled(F correlation) {
  const F one = splat<F>(1);
  return magnitude(correlation) < 1e-6f ? F{} : correlation > 1 ? one : correlation < -1 ? -one : correlation;
}

// The three kinds of sums over a pair's common columns. add(rule, layers, x, y) takes one column: x(layer) has a lane
// for each of several rows, and y(layer) is the one row that they are compared with.

// Cosine over whole rows, when the overlap does not matter.
template <class F>
struct Dot {
  F xy;

  template <class X, class Y>
  RP_HD void add(const Similarity&, int, X x, Y y) {
    xy = Lanes<F>::multiply_add(x(0), splat<F>(y(0)), xy);
  }
  RP_HD F overlap() const { return xy != 0 ? splat<F>(1) : F{}; }
  RP_HD F value(const Similarity&) const { return settled(xy); }
};

template <class F>
struct alignas(sizeof(F) < 16 ? 16 : sizeof(F)) Moments {
  F xy, xx, yy, n;

  template <class X, class Y>
  RP_HD void add(const Similarity&, int, X x, Y y) {
    if (!is_given(y(0))) return;
    const F a = x(0), b = splat<F>(y(0));
    xy = Lanes<F>::multiply_add(a, b, xy);
    xx = Lanes<F>::multiply_add(a, a, xx);
    yy = is_given(a) ? Lanes<F>::multiply_add(b, b, yy) : yy;
    n = is_given(a) ? n + 1 : n;
  }
  RP_HD F overlap() const { return n; }
  RP_HD F value(const Similarity& rule) const {
    if (rule.measure == Measure::kCosine) return settled(xy);
    const F squares = xx * yy;
    return squares > 0 ? settled(xy / Lanes<F>::sqrt(squares)) : F{};
  }
};

template <class F>
struct Distances {
  F total, n;

  template <class X, class Y>
  RP_HD void add(const Similarity& rule, int layers, X x, Y y) {
    F norm{};
    RP_UNROLL_BY(1)
    for (int layer = 0; layer < layers; ++layer) {
      if (!is_given(y(layer))) continue;
      const F gap = is_given(x(layer)) ? magnitude(x(layer) - y(layer)) : F{};
      if (rule.measure == Measure::kManhattan) norm += gap;
      if (rule.measure == Measure::kEuclidean) norm = Lanes<F>::multiply_add(gap, gap, norm);
      if (rule.measure == Measure::kChebyshev) norm = gap > norm ? gap : norm;
    }
    total += rule.measure == Measure::kEuclidean ? Lanes<F>::sqrt(norm) : norm;
    n = is_given(x(0)) ? n + 1 : n;
  }
  RP_HD F overlap() const { return n; }
  RP_HD F value(const Similarity&) const { return n / (n + total); }
};

template <class F, template <class> class Sums>
RP_HD F similarity_of(const Similarity& rule, const Sums<F>& sums) {
  const F n = sums.overlap(), full = splat<F>(rule.shrinkage);
  if constexpr (std::is_same_v<F, float>) {
    if (n < rule.min_overlap) return 0;
  }
  F value = sums.value(rule);
  if (rule.shrinkage > 1) value = n < full ? value * n / full : value;
  return n < static_cast<float>(rule.min_overlap) ? F{} : value;
}

// The mean or the least of a pair's similarities, over the layers in which it has enough overlap.
template <class F>
struct Blend {
  F value, count;

  template <template <class> class Sums>
  RP_HD void add(const Similarity& rule, const Sums<F>& sums) {
    const F next = similarity_of(rule, sums);
    const F least = count == 0 ? next : next < value ? next : value;
    const auto enough = sums.overlap() >= static_cast<float>(rule.min_overlap);
    value = enough ? (rule.across == Across::kWorst ? least : value + next) : value;
    count = enough ? count + 1 : count;
  }
  RP_HD F result(const Similarity& rule) const {
    return rule.across == Across::kWorst ? value : count > 0 ? settled(value / count) : F{};
  }
};

// Calls function.template operator()<Sums>() with the cheapest sums that serve the rule.
template <class Function>
void with_sums(const Similarity& rule, Function function) {
  if (rule.is_distance()) return function.template operator()<Distances>();
  const bool plain = rule.min_overlap == 1 && rule.shrinkage == 1 && rule.across == Across::kNone;
  if (rule.measure == Measure::kCosine && plain) return function.template operator()<Dot>();
  function.template operator()<Moments>();
}

}  // namespace recproof::knn
