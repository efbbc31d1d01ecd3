#include "core/aggregate.h"

#include <numeric>
#include <span>

#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof {
namespace {

template <class T>
struct Votes {
  const T* scores;
  Ballot ballot;  // already checked

  // A user's scores for `count` candidates from `first` on, in `buffer` unless they already lie side by side.
  const T* read(int64_t user, int64_t first, int64_t count, T* buffer) const {
    const T* row = scores + user * ballot.cols;
    if (!ballot.candidates) return row + first;
    for (int64_t i = 0; i < count; ++i) buffer[i] = row[ballot.candidates[first + i]];
    return buffer;
  }
};

// Calls body(group, members, first, count) for every group and every strip of up to `strip` candidates.
template <class Body>
void parallel_strips(const Pattern& groups, int64_t size, int64_t strip, int64_t member_cost, Body body) {
  const int64_t strips = ceil_div(size, strip), cost = (groups.mean_row_size() + 2) * member_cost;
  parallel_ranges(groups.rows * strips, grain_for(cost), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t group = task / strips, first = task % strips * strip;
      body(group, groups.row(group), first, static_cast<int>(std::min(strip, size - first)));
    }
  });
}

// Calls body(users) on batches of the users that are in some group.
template <class Body>
void parallel_members(const Pattern& groups, int64_t cost, Body body) {
  std::vector<uint8_t> belongs(groups.cols);
  for (int64_t p = 0; p < groups.nnz; ++p) belongs[groups.indices[p]] = 1;
  std::vector<int32_t> users;
  for (int32_t user = 0; user < groups.cols; ++user) {
    if (belongs[user]) users.push_back(user);
  }
  parallel_ranges(users.size(), grain_for(cost),
                  [&](int64_t begin, int64_t end) { body(std::span(&users[begin], end - begin)); });
}

template <class Running, class T, int N>
void add_rows(const T* const* rows, int count, double threshold, Running* tallies) {
  constexpr int kHalves = kLanes<T> / kLanes<double>;
  const T* from[N];
  std::copy_n(rows, N, from);
  const auto add = [&](int i, auto... lanes) RP_INLINE {
    Running sums[kHalves];
    RP_UNROLL
    for (int h = 0; h < kHalves; ++h) sums[h] = tallies[h];
    RP_UNROLL
    for (int n = 0; n < N; ++n) {
      const auto halves = widen(Running::prepare(load(from[n] + i, lanes...)));
      RP_UNROLL
      for (int h = 0; h < kHalves; ++h) sums[h].merge(Running::of(halves[h], threshold));
    }
    RP_UNROLL
    for (int h = 0; h < kHalves; ++h) *tallies++ = sums[h];
  };
  int i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) add(i);
  if (i < count) add(i, count - i);
}

// A strip's tallies stay in the first-level cache while the members stream past, a few at a time.
template <Strategy S, class T, class Running = Tally<S, T, Vec<double>>>
void fold(const Votes<T>& votes, const Pattern& groups, double threshold, double* out) {
  constexpr int L = kLanes<T>, W = kLanes<double>, kStrip = 2048 / Running::kParts, kTogether = 4,
                kVectors = kStrip / W;
  const int64_t size = votes.ballot.size, cost = std::min<int64_t>(size, kStrip) * (votes.ballot.candidates ? 4 : 1);
  parallel_strips(groups, size, kStrip, cost, [&](int64_t group, Span members, int64_t first, int count) {
    Running tallies[kVectors];
    T buffers[kTogether][kStrip];
    const double least = threshold;
    std::fill_n(tallies, ceil_div(count, L) * L / W, Running::none());
    for (int64_t p = members.begin; p < members.end; p += kTogether) {
      const int together = std::min<int64_t>(kTogether, members.end - p);
      const T* rows[kTogether];
      for (int n = 0; n < together; ++n) rows[n] = votes.read(groups.indices[p + n], first, count, buffers[n]);
      if (together == kTogether) add_rows<Running, T, kTogether>(rows, count, least, tallies);
      for (int n = 0; n < together % kTogether; ++n) add_rows<Running, T, 1>(rows + n, count, least, tallies);
    }
    for (int i = 0; i < count; i += W) {
      store(out + group * size + first + i, tallies[i / W].result(members.size(), least),
            lanes_before<double>(i, count));
    }
  });
}

void count_raters(const Pattern& rated, const Ballot& ballot, const Pattern& groups, double* out) {
  const int64_t cost = 2 * groups.mean_row_size() * rated.mean_row_size() + ballot.size + 8;
  parallel_ranges(groups.rows, std::max(grain_for(cost), ballot.cols / cost), [&](int64_t begin, int64_t end) {
    std::vector<uint32_t> counts(ballot.cols);  // only the candidates' are ever reset
    for (int64_t group = begin; group < end; ++group) {
      const Span members = groups.row(group);
      for (int64_t m = members.begin; m < members.end; ++m) {
        const Span row = rated.row(groups.indices[m]);
        for (int64_t p = row.begin; p < row.end; ++p) ++counts[rated.indices[p]];
      }
      double* to = out + group * ballot.size;
      if (ballot.candidates) {
        for (int64_t i = 0; i < ballot.size; ++i) to[i] = counts[ballot.candidates[i]];
        for (int64_t i = 0; i < ballot.size; ++i) counts[ballot.candidates[i]] = 0;
      } else {
        for (int64_t i = 0; i < ballot.size; ++i) to[i] = static_cast<int32_t>(std::exchange(counts[i], 0));
      }
    }
  });
}

template <class T>
double total_of(const T* row, int64_t cols) {
  constexpr int L = kLanes<T>;
  WideSum sums[2];
  int64_t col = 0;
  for (; col + 2 * L <= cols; col += 2 * L)
    sums[0].add(known(load(row + col))), sums[1].add(known(load(row + col + L)));
  for (; col < cols; col += L) sums[0].add(known(load(row + col, lanes_before<T>(col, cols))));
  return sums[0].total() + sums[1].total();
}

template <class T>
void follow_leaders(const Votes<T>& votes, const Pattern& groups, double* out) {
  const Ballot& ballot = votes.ballot;
  std::vector<double> totals(groups.cols);
  parallel_members(groups, ballot.cols / 2, [&](auto users) {
    for (const int32_t user : users) totals[user] = total_of(votes.scores + user * ballot.cols, ballot.cols);
  });
  parallel_ranges(groups.rows, grain_for(ballot.size + groups.mean_row_size()), [&](int64_t begin, int64_t end) {
    std::vector<T> buffer(ballot.size);
    for (int64_t group = begin; group < end; ++group) {
      const Span members = groups.row(group);
      Leader leader = Leader::none();
      for (int64_t p = members.begin; p < members.end; ++p)
        leader.merge({totals[groups.indices[p]], groups.indices[p]});
      double* to = out + group * ballot.size;
      members.size() ? std::copy_n(votes.read(leader.user, 0, ballot.size, buffer.data()), ballot.size, to)
                     : std::fill_n(to, ballot.size, 0.0);
    }
  });
}

// Compares every pair, which beats sorting on short ballots.
template <class T>
void rank_by_counting(const T* scores, int size, T* ranks) {
  constexpr int L = kLanes<T>, kTogether = kRegisters / 4;
  for (int first = 0; first < size; first += kTogether * L) {
    with_count<kTogether>(ceil_div(std::min(kTogether * L, size - first), L), [&]<int N>() RP_INLINE {
      Vec<T> own[N], margins[N] = {};
      const auto lanes = [&](int v) RP_INLINE { return lanes_before<T>(first + v * L, size); };
      RP_UNROLL
      for (int v = 0; v < N; ++v) own[v] = load(scores + first + v * L, lanes(v));
      for (int j = 0; j < size; ++j) {
        RP_UNROLL
        for (int v = 0; v < N; ++v) count_preference(margins[v], own[v], splat<Vec<T>>(scores[j]));
      }
      RP_UNROLL
      for (int v = 0; v < N; ++v) {
        store(ranks + first + v * L, mean_rank(own[v], margins[v] + T(size)), lanes(v));
      }
    });
  }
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

template <class T>
void borda(Context& context, const Votes<T>& votes, const Pattern& groups, double* out) {
  const int64_t size = votes.ballot.size;
  T* ranks = context.scratch<T>(groups.cols * size);
  parallel_members(groups, 16 * size, [&](auto users) {
    std::vector<T> buffer(size);
    SortedRanks<T> rank_by_sorting;
    for (const int32_t user : users) {
      const T* scores = votes.read(user, 0, size, buffer.data());
      size <= 16 * kLanes<float> ? rank_by_counting(scores, size, ranks + user * size)
                                 : rank_by_sorting(scores, size, ranks + user * size);
    }
  });
  fold<Strategy::kAdditive, T>({ranks, {nullptr, size, size}}, groups, 0, out);
}

// A vector of candidates meets a few rivals at a time, with their margins in registers while the members pass.
template <class T>
void copeland(Context& context, const Votes<T>& votes, const Pattern& groups, double* out) {
  constexpr int L = kLanes<T>, kRivals = 8;
  const int64_t size = votes.ballot.size, stride = ceil_div(size, std::max(L, kRivals)) * std::max(L, kRivals);
  T* gathered = context.scratch<T>(groups.cols * stride);
  parallel_members(groups, 4 * size, [&](auto users) {
    for (const int32_t user : users) {
      T* to = gathered + user * stride;
      const T* scores = votes.read(user, 0, size, to);
      if (scores != to) std::copy_n(scores, size, to);
      std::fill(to + size, to + stride, T(0));
    }
  });
  parallel_strips(groups, size, L, 4 * size, [&](int64_t group, Span members, int64_t first, int count) {
    Vec<T> wins{};
    for (int64_t rival = 0; rival < size; rival += kRivals) {
      Vec<T> margins[kRivals] = {};
      for (int64_t p = members.begin; p < members.end; ++p) {
        const T* row = gathered + groups.indices[p] * stride;
        const Vec<T> own = load(row + first);
        RP_UNROLL
        for (int j = 0; j < kRivals; ++j) count_preference(margins[j], own, splat<Vec<T>>(row[rival + j]));
      }
      RP_UNROLL
      for (int j = 0; j < kRivals; ++j) {
        if (rival + j < size) count_preference(wins, margins[j], Vec<T>{});
      }
    }
    for (int64_t p = members.begin; p < members.end; ++p) {
      const Vec<T> scores = load(gathered + groups.indices[p] * stride + first);
      wins = scores == scores ? wins : scores;
    }
    for (int lane = 0; lane < count; ++lane) out[group * size + first + lane] = wins[lane];
  });
}

}  // namespace

template <class T>
void aggregate(Context& context, const T* scores, Ballot ballot, Pattern groups, Strategy strategy, double threshold,
               Pattern rated, double* out) {
  for (int64_t i = 0; ballot.candidates && i < ballot.size; ++i) ballot.col(i);
  if (ballot.size == 0) return;
  const Votes<T> votes{scores, ballot};
  if (strategy == Strategy::kSimpleCount) return count_raters(rated, ballot, groups, out);
  if (strategy == Strategy::kMostRespected) return follow_leaders(votes, groups, out);
  if (strategy == Strategy::kBorda) return borda(context, votes, groups, out);
  if (strategy == Strategy::kCopeland) return copeland(context, votes, groups, out);
  with_tally(strategy, [&](auto s) { fold<s()>(votes, groups, static_cast<T>(threshold), out); });
}

RP_INSTANTIATE(aggregate);

void group_rows(Context&, const int64_t* labels, int64_t rows, int64_t groups, int64_t* indptr, int32_t* indices) {
  std::fill_n(indptr, groups + 1, 0);
  for (int64_t r = 0; r < rows; ++r) ++indptr[labels[r]];
  std::partial_sum(indptr, indptr + groups + 1, indptr);
  for (int64_t r = rows - 1; r >= 0; --r) indices[--indptr[labels[r]]] = r;
}

}  // namespace recproof
