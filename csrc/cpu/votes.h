// Three ways to add up the votes of an item's k most similar raters. All add them in the order of the raters, and so
// give the same bits.
#pragma once

#include <bit>

#include "core/knn_predict.h"
#include "cpu/shortlist.h"
#include "cpu/similarity.h"

namespace recproof::knn {

// For one user and one item, from the item's column. weight(rater) is the similarity, or 0 if that is not positive.
template <class Weight>
Votes<float> column_votes(const Side& columns, int64_t item, int64_t k, Weight weight, std::vector<uint64_t>& keys) {
  const Span span = columns.span(item);
  uint64_t least = 0;
  if (span.size() > k) {
    if (std::ssize(keys) < span.size()) keys.resize(span.size());
    int64_t count = 0;
    for (int64_t q = span.begin; q < span.end; ++q) {
      const float similarity = weight(columns.indices[q]);
      keys[count] = closeness(similarity, columns.indices[q]);
      count += (similarity > 0) & is_given(columns.centered[q]);
    }
    if (count > k) least = keys[select_largest(keys.data(), count, k, k) - 1];
  }
  Votes<float> votes{};
  for (int64_t q = span.begin; q < span.end; ++q) {
    const float similarity = weight(columns.indices[q]);
    const bool counts = (closeness(similarity, columns.indices[q]) >= least) & is_given(columns.centered[q]);
    votes.add(similarity * counts, columns.centered[q]);
  }
  return votes;
}

// For a panel of users at once. Where a lane has more than k similar raters, its similarities are ranked, once; a
// bisection on those 16-bit ranks then finds the k-th rater of all lanes together.
class PanelVotes {
 public:
  // Per rater: the positive similarities, and 0 elsewhere. Fill it, then call start.
  std::vector<PanelLine> weights;

  void start(int64_t k) {
    k_ = k, unranked_ = 0, most_ranks_ = 0, cut_short_ = 0, ranked_any_ = false;
    PanelLine counts{};
    for (const PanelLine& line : weights) count_positive(line, counts);
    unranked_ = above_k(counts);
  }

  PanelLine predict(const Side& columns, int64_t item, const PanelLine& means, bool fallback) {
    const Span span = columns.span(item);
    Votes<Vec<float>> votes[kStrips] = {};
    if (span.size() <= k_) {
      add_all<false>(columns, span, votes);
    } else if (unranked_ == 0 && ranked_any_) {
      add_nearest(columns, item, votes);
    } else if (const uint64_t crowded = add_all<true>(columns, span, votes)) {
      for (uint64_t left = crowded & unranked_; left; left &= left - 1) rank(std::countr_zero(left));
      add_nearest(columns, item, votes);
    }
    PanelLine out;
    for (int s = 0; s < kStrips; ++s) out.strips[s] = votes[s].prediction(means.strips[s], fallback);
    return out;
  }

 private:
  static constexpr int L = kLanes<float>, kPairs = kStrips / 2;
  // The rank of raters without a weight, and of those beyond 16 bits. A lane that is not ranked has -1 throughout.
  static constexpr int16_t kLast = INT16_MAX;
  using Ranks = Vec<int16_t>;
  using Words = Vec<int32_t>;

  // Two strips share a vector: the even one has the low half of each 32-bit word, the odd one the high half.
  struct RankLine {
    Ranks pairs[kPairs];

    int16_t& operator[](int lane) {
      return reinterpret_cast<int16_t*>(pairs + lane / (2 * L))[lane % L * 2 + lane / L % 2];
    }
  };

  static RP_HD void count_positive(const PanelLine& line, PanelLine& counts) {
    RP_UNROLL
    for (int s = 0; s < kStrips; ++s) counts.strips[s] = line.strips[s] > 0 ? counts.strips[s] + 1 : counts.strips[s];
  }

  RP_HD uint64_t above_k(const PanelLine& counts) const {
    uint64_t lanes = 0;
    RP_UNROLL
    for (int s = 0; s < kStrips; ++s) {
      lanes |= uint64_t{greater_bits<float>(counts.strips[s], splat<Vec<float>>(k_))} << s * L;
    }
    return lanes;
  }

  // Adds every rater. With Count, returns the lanes that had more than k.
  template <bool Count>
  RP_HD uint64_t add_all(const Side& columns, Span span, Votes<Vec<float>> (&votes)[kStrips]) const {
    PanelLine counts{};
    for (int64_t q = span.begin; q < span.end; ++q) {
      if (!is_given(columns.centered[q])) continue;
      const PanelLine& line = weights[columns.indices[q]];
      RP_UNROLL
      for (int s = 0; s < kStrips; ++s) votes[s].add(line.strips[s], columns.centered[q]);
      if (Count) count_positive(line, counts);
    }
    return Count ? above_k(counts) : 0;
  }

  RP_HD void add_nearest(const Side& columns, int64_t item, Votes<Vec<float>> (&votes)[kStrips]) {
    const Span span = columns.span(item);
    RankLine limits = find_limits(columns, span);
    std::fill_n(votes, kStrips, Votes<Vec<float>>{});
    for (int64_t q = span.begin; q < span.end; ++q) {
      if (!is_given(columns.centered[q])) continue;
      const PanelLine& line = weights[columns.indices[q]];
      RP_UNROLL
      for (int s = 0; s < kStrips; ++s) {
        const Words ranks = Words(ranks_[columns.indices[q]].pairs[s / 2]), limit = Words(limits.pairs[s / 2]);
        const auto near = s % 2 ? ranks < (limit & ~0xffff) : ranks << 16 < limit << 16;
        votes[s].add(near ? line.strips[s] : Vec<float>{}, columns.centered[q]);
      }
    }
    for (uint64_t left = cut_short_; left; left &= left - 1) {
      const int lane = std::countr_zero(left);
      if (limits[lane] < kLast) continue;
      check_interrupt();
      const auto own = column_votes(columns, item, k_, [&](int32_t rater) { return weights[rater][lane]; }, keys_);
      RP_UNROLL
      for (int s = 0; s < kStrips; ++s) {
        const auto here = iota<float>() == static_cast<float>(lane - s * L);
        votes[s] = {here ? own.sum : votes[s].sum, here ? own.weight : votes[s].weight};
      }
    }
  }

  // In each lane, the highest limit that at most k of the raters' ranks are below.
  RankLine find_limits(const Side& columns, Span span) {
    if (std::ssize(gathered_) <= span.size()) gathered_.resize(span.size() + 1);
    RankLine* lines = gathered_.data();
    int64_t count = 0;
    for (int64_t q = span.begin; q < span.end; ++q) {
      lines[count] = ranks_[columns.indices[q]];
      count += is_given(columns.centered[q]);
    }
    std::fill_n(lines[count].pairs, kPairs, Ranks{} + kLast);
    RankLine limits{};
    for (int16_t bit = std::bit_floor<uint32_t>(most_ranks_); bit; bit /= 2) {
      // Unsigned, because a lane without ranks counts every rater and may wrap. Its limit does not matter.
      Vec<uint16_t> below[2][kPairs] = {};
      for (int64_t r = 0; r < count; r += 2) {
        RP_UNROLL
        for (int n = 0; n < 2 * kPairs; ++n) {
          auto& sum = below[n / kPairs][n % kPairs];
          sum -= Vec<uint16_t>((lines[r + n / kPairs].pairs[n % kPairs] - (limits.pairs[n % kPairs] | bit)) >> 15);
        }
      }
      const int16_t most = std::min<int64_t>(k_, kLast);
      RP_UNROLL
      for (int p = 0; p < kPairs; ++p) limits.pairs[p] |= (Ranks(below[0][p] + below[1][p]) <= most) & bit;
    }
    return limits;
  }

  void rank(int lane) {
    check_interrupt();
    const int64_t raters = weights.size();
    if (!std::exchange(ranked_any_, true)) ranks_.assign(raters, {Ranks{} - 1, Ranks{} - 1});
    if (std::ssize(keys_) < 2 * raters) keys_.resize(2 * raters);
    int64_t count = 0;
    uint64_t* keys = keys_.data();
    for (int64_t rater = 0; rater < raters; ++rater) {
      const float weight = weights[rater][lane];
      ranks_[rater][lane] = kLast;
      keys[count] = closeness(weight, rater);
      count += weight > 0;
    }
    const uint64_t* sorted = sort_by_similarity(keys, keys + raters, count);
    const int64_t kept = std::min<int64_t>(count, kLast);
    for (int64_t place = 0; place < kept; ++place) ranks_[user_in(sorted[place])][lane] = place;
    most_ranks_ = std::max(most_ranks_, kept);
    unranked_ &= ~(uint64_t{1} << lane);
    cut_short_ |= uint64_t{kept < count} << lane;
  }

  // A stable radix sort, the most similar first. Returns the array that holds the result.
  static uint64_t* sort_by_similarity(uint64_t* keys, uint64_t* spare, int64_t count) {
    uint32_t starts[4][256] = {};
    const auto digit = [](uint64_t key, int pass) { return ~key >> (32 + 8 * pass) & 255; };
    for (int64_t n = 0; n < count; ++n) {
      RP_UNROLL
      for (int pass = 0; pass < 4; ++pass) ++starts[pass][digit(keys[n], pass)];
    }
    for (int pass = 0; pass < 4; ++pass, std::swap(keys, spare)) {
      std::exclusive_scan(starts[pass], starts[pass] + 256, starts[pass], 0u);
      for (int64_t n = 0; n < count; ++n) spare[starts[pass][digit(keys[n], pass)]++] = keys[n];
    }
    return keys;
  }

  int64_t k_, most_ranks_;
  uint64_t unranked_;   // the lanes with more than k weights that have not needed ranks yet
  uint64_t cut_short_;  // the lanes with more weights than ranks
  bool ranked_any_;
  std::vector<RankLine> ranks_, gathered_;
  std::vector<uint64_t> keys_;
};

}  // namespace recproof::knn
