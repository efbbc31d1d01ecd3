// Lloyd's k-means on sparse rows, with exactly the results of the plain algorithm for much less work.
//
// - A row's score for a center is |center|^2 - 2 row . center. Only centers that changed are scored again, and a bound
//   on the others tells the few rows that must still look at all of them.
// - A cluster's sum is kept in 64-bit fixed point, so rows can enter and leave it in any order.
// - k-means++ draws a round of rows from the same distances, then keeps each with probability (its distance, given the
//   rows kept before it) / (the distance it was drawn by). That is rejection sampling from the true distribution, and
//   it lets one pass over the ratings serve a whole round of centers.
#pragma once

#include "core/philox.h"

namespace recproof {

constexpr int kMostDraws = 64;   // in a round of k-means++
constexpr int kDrawParts = 256;  // a draw picks one of these ranges of rows first

template <class T>
struct Nearest {
  T score;
  T bound;  // no other center scores below this
  int32_t cluster;

  static RP_HD Nearest none() { return {static_cast<T>(INFINITY), static_cast<T>(INFINITY), INT32_MAX}; }
  // Takes in another set of centers. Ties go to the lower cluster.
  RP_HD void merge(const Nearest& other) {
    const bool wins = (other.score < score) | ((other.score == score) & (other.cluster < cluster));
    bound = lesser(lesser(bound, other.bound), wins ? score : other.score);
    score = wins ? other.score : score;
    cluster = wins ? other.cluster : cluster;
  }
};

// NaN, from an overflow or a bad start, becomes infinity.
template <class F>
RP_HD F center_score(F norm, F dot) {
  const F score = norm - 2 * dot, worst = splat<F>(INFINITY);
  return score < worst ? score : worst;
}

// Converts values to integers as large as a sum over all rows allows.
struct SumScale {
  double scale, unit;

  RP_HD SumScale(double largest, int64_t rows) {
    int value_bits = 0, row_bits = 0;
    frexp(largest, &value_bits), frexp(static_cast<double>(rows), &row_bits);
    const int shift = lesser(62 - value_bits - row_bits, 960);
    scale = ldexp(1.0, shift), unit = ldexp(1.0, -shift);
  }
  RP_HD int64_t of(double value) const { return static_cast<int64_t>(value * scale); }
  template <class T>
  RP_HD T mean(int64_t sum, int32_t count) const {
    const double rough = static_cast<double>(sum) / count;
    if constexpr (kSingle<T>) return rough * unit;
    // The mean of equal rows must be that row, or they would move between their clusters forever.
    const int64_t whole = static_cast<int64_t>(rough);
    return (whole + static_cast<double>(sum - whole * count) / count) * unit;
  }
};

struct Draw {
  int32_t row;
  double limit;  // a center kept earlier in the round rejects the row if it is this near
};

struct KMeansSettings {
  int64_t clusters, max_iter;
  const int64_t* device_key;  // overrides `key` unless it is null
  int64_t key;
};

// What a run keeps for each row and cluster, and the steps that touch one of them.
template <class T>
struct Clustering {
  Pattern matrix;
  const T* values;
  KMeansSettings settings;
  int64_t* labels;  // rows
  T* centers;       // clusters x cols

  double* row_norms;
  Nearest<T>* nearest;
  int32_t* summed;  // the cluster whose sum holds each row, or -1
  double* center_norms;
  int32_t *sizes, *changed;
  int64_t* sums;  // clusters x cols

  Clustering(Context& context, Pattern matrix, const T* values, KMeansSettings settings, int64_t* labels, T* centers)
      : matrix(matrix), values(values), settings(settings), labels(labels), centers(centers) {
    row_norms = context.scratch<double>(matrix.rows);
    nearest = context.scratch<Nearest<T>>(matrix.rows);
    summed = context.scratch<int32_t>(matrix.rows);
    center_norms = context.scratch<double>(settings.clusters);
    sizes = context.scratch<int32_t>(2 * settings.clusters);
    changed = sizes + settings.clusters;
    sums = context.scratch<int64_t>(settings.clusters * matrix.cols);
  }

  RP_HD void start_row(int64_t r, double norm) const {
    row_norms[r] = norm, nearest[r] = Nearest<T>::none(), labels[r] = summed[r] = -1;
  }

  // Squared, to the nearest center.
  RP_HD double distance(int64_t r) const { return greater(0.0, row_norms[r] + nearest[r].score); }

  // Turns the nearest of the changed centers into the nearest of all, or says that only a full search can tell.
  RP_HD bool settle(int64_t r, Nearest<T>& found) const {
    const Nearest<T> old = nearest[r];
    if (old.cluster == INT32_MAX) return true;
    if (!changed[old.cluster]) return found.merge(old), true;
    found.bound = lesser(found.bound, old.bound);
    return found.score < old.bound;
  }

  // Whether a few changed centers, scored `lanes` at a time, save more than the full searches that they cause.
  RP_HD bool few(int64_t count, int lanes) const {
    return 4 * ceil_div(count, lanes) < 3 * ceil_div(settings.clusters, lanes);
  }

  // How well a row suits an empty cluster: the farthest from its center, if it leaves no other cluster empty.
  RP_HD double spare_distance(int64_t r) const { return sizes[labels[r]] > 1 ? distance(r) : -1; }

  RP_HD void refill(int64_t cluster, int64_t r) const { --sizes[labels[r]], sizes[cluster] = 1, labels[r] = cluster; }

  // The size of the next round of k-means++, with some to spare.
  RP_HD int draw_count(int64_t chosen) const {
    return chosen ? lesser<int64_t>(kMostDraws, 2 * (settings.clusters - chosen)) : 1;
  }

  RP_HD Span part(int index) const {
    const int64_t size = ceil_div(matrix.rows, kDrawParts);
    return {index * size, lesser(matrix.rows, (index + 1) * size)};
  }

  RP_HD double part_weight(int index) const {
    double sum = 0;
    for (int64_t r = part(index).begin, end = part(index).end; r < end; ++r) sum += distance(r);
    return sum;
  }

  // `through` has the running sums of the parts' weights. Rows are drawn evenly where those are all 0, or infinite as
  // they are before the first center.
  RP_HD Draw draw(int64_t chosen, int index, const double* through) const {
    uint32_t words[4] = {static_cast<uint32_t>(index), static_cast<uint32_t>(chosen), 0, 0};
    philox<float>(words, settings.device_key ? *settings.device_key : settings.key);
    const double place = (words[0] * 0x1p20 + (words[1] >> 12)) * 0x1p-52, total = through[kDrawParts - 1];
    if (!(total > 0 && total < INFINITY)) return {static_cast<int32_t>(place * matrix.rows), -INFINITY};
    double rest = place * total;
    int first = 0;
    for (int step = kDrawParts / 2; step > 0; step /= 2) first += through[first + step - 1] <= rest ? step : 0;
    rest -= first ? through[first - 1] : 0;
    int64_t r = lesser(part(first).begin, matrix.rows - 1);
    for (const int64_t last = part(first).end - 1; r < last && (rest -= distance(r)) >= 0;) ++r;
    return {static_cast<int32_t>(r), words[2] * 0x1p-32 * distance(r)};
  }

  RP_HD bool rejects(const Draw& earlier, const Draw& later, double dot) const {
    return row_norms[earlier.row] + row_norms[later.row] - 2 * dot <= later.limit;
  }

  // A bit for each draw that becomes a center. Bit i of rejected_by[j] says that draw i, if kept, rejects draw j.
  RP_HD uint64_t kept_draws(int64_t chosen, const uint64_t* rejected_by) const {
    uint64_t kept = 0;
    for (int j = 0, count = draw_count(chosen); j < count && chosen < settings.clusters; ++j) {
      if (!(rejected_by[j] & kept)) kept |= uint64_t{1} << j, ++chosen;
    }
    return kept;
  }

  // A row's share of the inertia, given its product with its center.
  RP_HD double residual(int64_t r, double dot) const {
    const double distance = row_norms[r] - 2 * dot + center_norms[labels[r]];
    return distance < 0 ? 0 : distance;
  }
};

// Needs 1 <= clusters <= rows. `start` (clusters x cols) is null for k-means++.
template <class T>
void kmeans(Context& context, Pattern matrix, const T* values, const T* start, KMeansSettings settings, int64_t* labels,
            T* centers, double* inertia);

}  // namespace recproof
