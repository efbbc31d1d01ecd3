// A group's score for each candidate, from its members' scores. Results are double whatever the scores are, so that
// rounding makes no ties: an average ranks exactly as its sum does.
#pragma once

#include "core/math.h"

namespace recproof {

// In the order of ops.STRATEGIES.
enum class Strategy {
  kAverage,
  kAdditive,
  kMultiplicative,
  kAverageWithoutMisery,
  kApproval,
  kSimpleCount,
  kMostPleasure,
  kLeastMisery,
  kMostRespected,
  kBorda,
  kCopeland,
};

// The columns of a users x cols array that are voted on.
struct Ballot {
  const int64_t* candidates;  // null for all columns
  int64_t size, cols;

  RP_HD int64_t col(int64_t position) const {
    if (!candidates) return position;
    const int64_t col = candidates[position];
    check_range(col >= 0 && col < cols, "a candidate is out of range");
    return col;
  }
};

// As log_positive, in double precision.
template <class W>
RP_HD W log_wide(W x) {
  using Bits = std::conditional_t<std::is_same_v<W, double>, int64_t, decltype(x < x)>;
  constexpr int64_t kSqrtHalf = 0x3fe6a09e667f3bcd, kRound = 0x4338000000000000;  // 1.5 * 2^52
  const Bits shifted = bit_cast<Bits>(x) - kSqrtHalf;
  const W m = bit_cast<W>((shifted & 0x000fffffffffffff) + kSqrtHalf);
  const W s = (m - 1) / (m + 1), q = s * s;
  W series{};
  RP_UNROLL
  for (int term = 19; term > 0; term -= 2) series = series * q + 2.0 / term;
  return (bit_cast<W>((shifted >> 52) + kRound) - 0x1.8p52) * 0.6931471805599453 + s * series;
}

// The strategies that fold one column's scores into a running tally. W is double, or a vector of them; the scores
// were T. A NaN score makes the result NaN.
template <Strategy S, class T, class W>
struct Tally {
  static constexpr bool kMost = S == Strategy::kMostPleasure, kLeast = S == Strategy::kLeastMisery;
  static constexpr bool kLogs = S == Strategy::kMultiplicative, kVeto = S == Strategy::kAverageWithoutMisery;
  static constexpr bool kFineLogs = kLogs && !kSingle<T>;
  // A few scores can be folded in their own precision first.
  static constexpr bool kNeverRounds = kMost || kLeast || S == Strategy::kApproval;
  static constexpr int kParts = kVeto || kFineLogs ? 2 : 1;

  W parts[kParts];

  static RP_HD Tally none() {
    Tally tally{{splat<W>(kMost ? -INFINITY : kLeast ? INFINITY : 0)}};
    if constexpr (kVeto) tally.parts[1] = splat<W>(INFINITY);
    return tally;
  }

  // What is done to a score in its own precision, before `of`.
  template <class F>
  static RP_HD F prepare(F x) {
    if constexpr (kLogs) {
      x = greater(x, splat<F>(1e-6));
      if constexpr (kFineLogs) return x < splat<F>(INFINITY) ? log_wide(x) : x;
      if constexpr (!kFineLogs) return x < splat<F>(INFINITY) ? log_positive(x) : x;
    }
    return x;
  }

  static RP_HD Tally of(W x, Scalar<W> threshold) {
    if constexpr (kLogs) {
      // Multiples of 2^-30, and of 2^-60 for what is left, add exactly: the members' order cannot break a tie.
      Tally tally{{(x + 0x1.8p22) - 0x1.8p22}};
      if constexpr (kFineLogs) tally.parts[1] = (x - tally.parts[0] + 0x1.8p-8) - 0x1.8p-8;
      return tally;
    } else if constexpr (S == Strategy::kApproval) {
      return {{x >= threshold ? splat<W>(1) : x < threshold ? W{} : x}};
    } else if constexpr (kVeto) {
      return {{x, x}};
    } else {
      return {{x}};
    }
  }

  RP_HD void merge(const Tally& other) {
    const W x = other.parts[0];
    if constexpr (kMost || kLeast) {
      parts[0] = x == x ? (kMost ? greater(parts[0], x) : lesser(parts[0], x)) : x;
    } else {
      parts[0] += x;
    }
    if constexpr (kVeto) parts[1] = lesser(parts[1], other.parts[1]);
    if constexpr (kFineLogs) parts[1] += other.parts[1];
  }

  RP_HD W result(int64_t members, double threshold) const {
    if (members == 0) return W{};
    if constexpr (kFineLogs) return parts[1] == parts[1] ? parts[0] + parts[1] : parts[0];
    if constexpr (S == Strategy::kAverage || kVeto) {
      const W mean = parts[0] / static_cast<double>(members), excess = mean - threshold;
      // A mean that passes is at least the threshold. The others are mapped below it, in order.
      if constexpr (kVeto) return parts[1] >= threshold ? mean : excess < 0 ? mean - 1 : threshold - 1 / (1 + excess);
      return mean;
    }
    return parts[0];
  }
};

// Calls function(std::integral_constant<Strategy, strategy>) for a strategy that has a Tally.
template <class Function>
void with_tally(Strategy strategy, Function function) {
  using enum Strategy;
  [&]<Strategy... S>() { ((strategy == S ? function(std::integral_constant<Strategy, S>{}) : void()), ...); }.template
  operator()<kAverage, kAdditive, kMultiplicative, kAverageWithoutMisery, kApproval, kMostPleasure, kLeastMisery>();
}

// Borda and Copeland order the other candidates as if a NaN score were the lowest. This integer has that order.
template <class T>
RP_HD auto sort_key(T score) {
  using Bits = std::conditional_t<kSingle<T>, uint32_t, uint64_t>;
  const Bits bits = bit_cast<Bits>(score + 0), sign = Bits{1} << (8 * sizeof(T) - 1);  // adding 0 turns -0 into 0
  return score != score ? 0 : bits & sign ? ~bits : bits | sign;
}

// A score's rank from 0, given the scores below it plus those not above it, itself included. Ties share their mean.
template <class F>
RP_HD F mean_rank(F score, F counts) {
  return score == score ? (counts - 1) / 2 : score;
}

// Adds 1 to `count` where a > b, or b is NaN, and takes 1 off where a < b.
template <class Count, class F>
RP_HD void count_preference(Count& count, F a, F b) {
  count = a <= b ? count : count + 1;
  count = a < b ? count - 1 : count;
}

// What a score adds to its user's total.
template <class F>
RP_HD F known(F score) {
  return score == score ? score : F{};
}

// The member with the largest total, the lower one in a tie.
struct Leader {
  double total;
  int32_t user;

  static RP_HD Leader none() { return {-INFINITY, INT32_MAX}; }
  RP_HD void merge(Leader other) {
    if (other.total != other.total) other.total = -INFINITY;
    if (other.total > total || (other.total == total && other.user < user)) *this = other;
  }
};

// out is groups.rows x ballot.size; `groups` has a column for each row of `scores`. Only simple-count reads `rated`.
template <class T>
void aggregate(Context& context, const T* scores, Ballot ballot, Pattern groups, Strategy strategy, double threshold,
               Pattern rated, double* out);

// The pattern of the groups x rows matrix that puts each row in the group of its label. On the CPU only.
void group_rows(Context& context, const int64_t* labels, int64_t rows, int64_t groups, int64_t* indptr,
                int32_t* indices);

}  // namespace recproof
