#include "core/aggregate.h"

#include <numeric>
#include <span>

#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof {
namespace {

constexpr int kStrip = 4096, kTogether = 4;  // the candidates and the members that are folded at a time
constexpr int kShortBallot = 32 * kLanes<float>, kCountsAtOnce = kRegisters / 4;

template <class T>
struct Votes {
  const T* scores;
  Ballot ballot;  // already checked

  // A user's scores for `count` candidates from `first` on, in `buffer` unless they already lie side by side.
  const T* read(int64_t user, int64_t first, int64_t count, T* buffer) const {
    const T* row = scores + user * ballot.cols;
    if (!ballot.candidates) return row + first;
    RP_UNROLL_BY(8)
    for (int64_t i = 0; i < count; ++i) buffer[i] = row[ballot.candidates[first + i]];
    return buffer;
  }

  // Asks for the scattered scores of a user whose turn comes soon.
  RP_HD void announce(std::span<const int32_t> users, size_t current, int64_t first, int64_t count) const {
    if (!ballot.candidates || current + 2 >= users.size()) return;
    const T* row = scores + users[current + 2] * ballot.cols;
    RP_UNROLL_BY(8)
    for (int64_t i = 0; i < count; ++i) __builtin_prefetch(row + ballot.candidates[first + i], 0, 2);
  }
};

// Calls body(group, members, first, count) on strips of at most `widest` candidates, for every group. `cost` is that of
// one score. Small groups share a task, and a large one is cut into narrower strips, though not below `narrowest`.
template <class Body>
void parallel_strips(const Pattern& groups, int64_t size, int64_t narrowest, int64_t widest, int64_t cost, Body body) {
  struct Task {
    Span groups, candidates;
  };
  std::vector<Task> tasks;
  const int64_t share = std::max(grain_for(cost), (groups.nnz + groups.rows) * size / (8 * thread_count()));
  for (int64_t group = 0, load = share; group < groups.rows; ++group) {
    const int64_t scores = (groups.row(group).size() + 1) * size;
    if (scores > share) {
      const int64_t width = ceil_div(size, ceil_div(scores, share) * narrowest) * narrowest;
      for (int64_t first = 0; first < size; first += width) {
        tasks.push_back({{group, group + 1}, {first, std::min(size, first + width)}});
      }
    } else if (load + scores > share) {
      tasks.push_back({{group, group}, {0, size}}), load = 0;
    }
    tasks.back().groups.end = group + 1, load += scores;
  }
  parallel_for(tasks.size(), [&](int64_t task) {
    const auto [own, candidates] = tasks[task];
    for (int64_t group = own.begin; group < own.end; ++group) {
      for (int64_t first = candidates.begin; first < candidates.end; first += widest) {
        check_interrupt();
        body(group, groups.row(group), first, static_cast<int>(std::min(widest, candidates.end - first)));
      }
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

// Folds N rows into the tallies, and meanwhile fetches the N that follow them.
template <Strategy S, class T, int N>
void add_rows(const T* const* rows, int count, T threshold, Tally<S, T, Vec<double>>* tallies) {
  using Wide = Tally<S, T, Vec<double>>;
  using Narrow = Tally<S, T, Vec<T>>;
  constexpr int kHalves = kLanes<T> / kLanes<double>;
  const T* from[2 * N];
  std::copy_n(rows, 2 * N, from);
  const auto add = [&](int i, auto... lanes) RP_INLINE {
    Wide sums[kHalves];
    [[maybe_unused]] Narrow narrow;
    RP_UNROLL
    for (int h = 0; h < kHalves; ++h) sums[h] = tallies[h];
    RP_UNROLL
    for (int n = 0; n < N; ++n) {
      __builtin_prefetch(from[N + n] + i, 0, 2);
      Vec<T> x = Wide::prepare(load(from[n] + i, lanes...));
      if constexpr (Wide::kNeverRounds) {
        n ? narrow.merge(Narrow::of(x, threshold)) : void(narrow = Narrow::of(x, threshold));
        if (n < N - 1) continue;
        x = narrow.parts[0];
      }
      const auto halves = widen(x);
      RP_UNROLL
      for (int h = 0; h < kHalves; ++h) {
        sums[h].merge(Wide::kNeverRounds ? Wide{{halves[h]}} : Wide::of(halves[h], threshold));
      }
    }
    RP_UNROLL
    for (int h = 0; h < kHalves; ++h) *tallies++ = sums[h];
  };
  int i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) add(i);
  if (i < count) add(i, count - i);
}

// A strip's tallies stay in the first-level cache while the members stream past, a few at a time.
template <Strategy S, class T>
void fold(const Votes<T>& votes, const Pattern& groups, T threshold, double* out) {
  using Running = Tally<S, T, Vec<double>>;
  constexpr int L = kLanes<T>, W = kLanes<double>;
  const int64_t size = votes.ballot.size, picked = votes.ballot.candidates != nullptr;
  const int64_t narrowest = picked ? 32 : 1024, cost = picked ? 4 : 1;
  parallel_strips(groups, size, narrowest, kStrip, cost, [&](int64_t group, Span members, int64_t first, int count) {
    Running tallies[kStrip / kLanes<double>];
    T buffers[kTogether][kStrip + kLanes<T>];
    const T least = threshold;
    std::fill_n(tallies, ceil_div(count, L) * L / W, Running::none());
    for (int64_t p = members.begin; p < members.end;) {
      const int together = p + kTogether <= members.end ? kTogether : 1;
      const T* rows[2 * kTogether];
      for (int n = 0; n < together; ++n, ++p) {
        votes.announce(std::span(groups.indices, groups.nnz), p, first, count);
        rows[n] = votes.read(groups.indices[p], first, count, buffers[n]);
        const int32_t later = groups.indices[std::min(p + together, groups.nnz - 1)];
        rows[together + n] = picked ? rows[n] : votes.read(later, first, count, nullptr);
      }
      (together == 1 ? add_rows<S, T, 1> : add_rows<S, T, kTogether>)(rows, count, least, tallies);
    }
    for (int i = 0; i < count; i += W) {
      if (group + 1 < groups.rows) __builtin_prefetch(out + (group + 1) * size + first + i, 1, 2);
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

template <class T>
void borda(Context& context, const Votes<T>& votes, const Pattern& groups, double* out) {
  const int64_t size = votes.ballot.size;
  T* ranks = context.scratch<T>(groups.cols * size);
  parallel_members(groups, 16 * size, [&](auto users) {
    std::vector<T> buffer(size);
    SortedRanks<T> rank_by_sorting;
    for (const int32_t& user : users) {
      votes.announce(users, &user - users.data(), 0, size);
      const T* scores = votes.read(user, 0, size, buffer.data());
      size <= kShortBallot ? rank_by_counting(scores, size, ranks + user * size)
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
  parallel_members(groups, 8 * size, [&](auto users) {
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
  with_tally(strategy, [&](auto s) { fold<s(), T>(votes, groups, threshold, out); });
}

RP_INSTANTIATE(aggregate);

void group_rows(Context&, const int64_t* labels, int64_t rows, int64_t groups, int64_t* indptr, int32_t* indices) {
  std::fill_n(indptr, groups + 1, 0);
  for (int64_t r = 0; r < rows; ++r) ++indptr[labels[r]];
  std::partial_sum(indptr, indptr + groups + 1, indptr);
  for (int64_t r = rows - 1; r >= 0; --r) indices[--indptr[labels[r]]] = r;
}

}  // namespace recproof
