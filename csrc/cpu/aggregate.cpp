#include "cpu/aggregate.h"

#include <numeric>

namespace recproof {
namespace {

// Counts are kept in integers, which the first-level cache can hold, unless a group has few ratings for its items.
void count_raters(const Pattern& rated, const Ballot& ballot, const Pattern& groups, double* out) {
  const int64_t cost = 2 * groups.mean_row_size() * rated.mean_row_size() + ballot.size + 8;
  parallel_ranges(groups.rows, std::max(grain_for(cost), ballot.cols / cost), [&](int64_t begin, int64_t end) {
    std::vector<uint32_t> counts;  // only the candidates' are ever reset
    for (int64_t group = begin; group < end; ++group) {
      const Span members = groups.row(group);
      const auto count_into = [&](auto* tallies) {
        for (int64_t m = members.begin; m < members.end; ++m) {
          for (auto [p, last] = rated.row(groups.indices[m]); p < last; ++p) ++tallies[rated.indices[p]];
        }
      };
      double* to = out + group * ballot.size;
      if (!ballot.candidates && members.size() * rated.mean_row_size() < ballot.size / 2) {
        std::fill_n(to, ballot.size, 0);
        count_into(to);
        continue;
      }
      counts.resize(ballot.cols);
      count_into(counts.data());
      if (ballot.candidates) {
        for (int64_t i = 0; i < ballot.size; ++i) to[i] = counts[ballot.candidates[i]];
        for (int64_t i = 0; i < ballot.size; ++i) counts[ballot.candidates[i]] = 0;
      } else {
        for (int64_t i = 0; i < ballot.size; ++i) to[i] = static_cast<int32_t>(std::exchange(counts[i], 0));
      }
    }
  });
}

// The sum of a row's scores other than NaN. Looking for those costs as much as adding, so it waits until one shows.
template <bool SkipNan = false, class T>
double total_of(const T* row, int64_t cols) {
  constexpr int L = kLanes<T>;
  WideSum sums[2];
  int64_t col = 0;
  for (; col + 2 * L <= cols; col += 2 * L) {
    RP_UNROLL
    for (int s = 0; s < 2; ++s) {
      const T* from = row + col + s * L;
      if (s * RP_VECTOR_BYTES % kLineBytes == 0) __builtin_prefetch(from + 8192 / sizeof(T), 0, 2);
      SkipNan ? sums[s].add(known(load(from))) : sums[s].add(load_wide(from));
    }
  }
  for (; col < cols; col += L) sums[0].add(known(load(row + col, lanes_before<T>(col, cols))));
  const double total = sums[0].total() + sums[1].total();
  return SkipNan || total == total ? total : total_of<true>(row, cols);
}

template <class T>
void follow_leaders(const Votes<T>& votes, const Pattern& groups, double* out) {
  const Ballot& ballot = votes.ballot;
  std::vector<double> totals(groups.cols);
  // A group of one needs no total.
  parallel_members(groups, 2, ballot.cols / 2, [&](auto users) {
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
  fold_votes<T>(votes, groups, strategy, threshold, out);
}

RP_INSTANTIATE(aggregate);

void group_rows(Context&, const int64_t* labels, int64_t rows, int64_t groups, int64_t* indptr, int32_t* indices) {
  std::fill_n(indptr, groups + 1, 0);
  for (int64_t r = 0; r < rows; ++r) ++indptr[labels[r]];
  std::partial_sum(indptr, indptr + groups + 1, indptr);
  for (int64_t r = rows - 1; r >= 0; --r) indices[--indptr[labels[r]]] = r;
}

}  // namespace recproof
