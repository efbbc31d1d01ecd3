// The strategies that compare a member's scores with each other.
#include <numeric>

#include "cpu/aggregate.h"

namespace recproof {
namespace {

constexpr int kShortBallot = 32 * kLanes<float>, kCountsAtOnce = kRegisters / 4;

// Counts the scores below each one, which beats sorting on short ballots. Scores tie where their counts do.
template <class T>
void rank_by_counting(const T* scores, int size, T* ranks) {
  constexpr int L = kLanes<T>;
  std::remove_cvref_t<decltype(Whole<T>{}[0])> below[kShortBallot];
  for (int first = 0; first < size; first += kCountsAtOnce * L) {
    with_count<kCountsAtOnce>(ceil_div(std::min(kCountsAtOnce * L, size - first), L), [&]<int N>() RP_INLINE {
      Vec<T> own[N];
      Whole<T> counts[N] = {};
      RP_UNROLL
      for (int v = 0; v < N; ++v) own[v] = load(scores + first + v * L, lanes_before<T>(first + v * L, size));
      for (int j = 0; j < size; ++j) {
        RP_UNROLL
        for (int v = 0; v < N; ++v) counts[v] = own[v] <= scores[j] ? counts[v] : counts[v] + 1;
      }
      RP_UNROLL
      for (int v = 0; v < N; ++v) memcpy(below + first + v * L, &counts[v], sizeof counts[v]);
    });
  }
  uint16_t ties[kShortBallot + 1];
  std::fill_n(ties, size + 1, 0);
  for (int i = 0; i < size; ++i) ++ties[below[i]];
  for (int i = 0; i < size; ++i) ranks[i] = mean_rank<T>(scores[i], 2 * below[i] + ties[below[i]]);
}

// A radix sort of the scores' bits.
template <class T>
class SortedRanks {
 public:
  void operator()(const T* scores, int64_t size, T* ranks) {
    items_.resize(size), spare_.resize(size);
    uint32_t starts[kPasses][1 << kDigit] = {};
    for (int64_t i = 0; i < size; ++i) {
      items_[i] = {sort_key(scores[i]), static_cast<int32_t>(i)};
      RP_UNROLL
      for (int pass = 0; pass < kPasses; ++pass) ++starts[pass][digit(items_[i], pass)];
    }
    for (int pass = 0; pass < kPasses; ++pass) {
      if (starts[pass][digit(items_[0], pass)] == size) continue;
      std::exclusive_scan(starts[pass], starts[pass] + (1 << kDigit), starts[pass], 0u);
      for (const Item& item : items_) spare_[starts[pass][digit(item, pass)]++] = item;
      items_.swap(spare_);
    }
    for (int64_t begin = 0, end = 0; begin < size;) {
      while (end < size && items_[end].bits == items_[begin].bits) ++end;
      for (const T counts = begin + end; begin < end; ++begin) {
        ranks[items_[begin].position] = mean_rank(scores[items_[begin].position], counts);
      }
    }
  }

 private:
  static constexpr int kDigit = 8, kPasses = 8 * sizeof(T) / kDigit;
  struct Item {
    decltype(sort_key(T())) bits;
    int32_t position;
  };
  static int digit(const Item& item, int pass) { return item.bits >> pass * kDigit & ((1 << kDigit) - 1); }

  std::vector<Item> items_, spare_;
};

}  // namespace

template <class T>
void borda(Context& context, const Votes<T>& votes, const Pattern& groups, double* out) {
  const int64_t size = votes.ballot.size;
  T* ranks = context.scratch<T>(groups.cols * size);
  parallel_members(groups, 1, 16 * size, [&](auto users) {
    std::vector<T> buffer(size);
    SortedRanks<T> rank_by_sorting;
    for (const int32_t& user : users) {
      votes.announce(users, &user - users.data(), 0, size);
      const T* scores = votes.read(user, 0, size, buffer.data());
      size <= kShortBallot ? rank_by_counting(scores, size, ranks + user * size)
                           : rank_by_sorting(scores, size, ranks + user * size);
    }
  });
  fold_votes<T>({ranks, {nullptr, size, size}}, groups, Strategy::kAdditive, 0, out);
}

// A vector of candidates meets a few rivals at a time, with their margins in registers while the members pass.
template <class T>
void copeland(Context& context, const Votes<T>& votes, const Pattern& groups, double* out) {
  constexpr int L = kLanes<T>, kRivals = 8;
  const int64_t size = votes.ballot.size, stride = ceil_div(size, std::max(L, kRivals)) * std::max(L, kRivals);
  T* gathered = context.scratch<T>(groups.cols * stride);
  parallel_members(groups, 1, 8 * size, [&](auto users) {
    for (const int32_t& user : users) {
      votes.announce(users, &user - users.data(), 0, size);
      T* to = gathered + user * stride;
      const T* scores = votes.read(user, 0, size, to);
      if (scores != to) std::copy_n(scores, size, to);
      std::fill(to + size, to + stride, T(0));
    }
  });
  parallel_strips(groups, size, L, L, size / 4, [&](int64_t group, Span members, int64_t first, int count) {
    Whole<T> record{};
    for (int64_t rival = 0; rival < size; rival += kRivals) {
      Whole<T> margins[kRivals] = {};
      for (int64_t p = members.begin; p < members.end; ++p) {
        const T* row = gathered + groups.indices[p] * stride;
        const Vec<T> own = load(row + first);
        RP_UNROLL
        for (int j = 0; j < kRivals; ++j) count_preference(margins[j], own, splat<Vec<T>>(row[rival + j]));
      }
      RP_UNROLL
      for (int j = 0; j < kRivals; ++j) {
        if (rival + j < size) count_preference(record, margins[j], Whole<T>{});
      }
    }
    Vec<T> wins = __builtin_convertvector(record, Vec<T>);
    for (int64_t p = members.begin; p < members.end; ++p) {
      const Vec<T> scores = load(gathered + groups.indices[p] * stride + first);
      wins = scores == scores ? wins : scores;
    }
    for (int lane = 0; lane < count; ++lane) out[group * size + first + lane] = wins[lane];
  });
}

RP_INSTANTIATE(borda);
RP_INSTANTIATE(copeland);

}  // namespace recproof
