// What the strategies of aggregate share: reading the members' scores, and dividing the work.
#pragma once

#include <span>

#include "core/aggregate.h"
#include "cpu/parallel.h"
#include "cpu/strips.h"

namespace recproof {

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

// Calls body(users) on batches of the users that are in some group of at least `least` members.
template <class Body>
void parallel_members(const Pattern& groups, int64_t least, int64_t cost, Body body) {
  std::vector<uint8_t> belongs(groups.cols);
  for (int64_t group = 0; group < groups.rows; ++group) {
    const Span members = groups.row(group);
    for (int64_t p = members.begin; p < members.end && members.size() >= least; ++p) belongs[groups.indices[p]] = 1;
  }
  std::vector<int32_t> users;
  for (int32_t user = 0; user < groups.cols; ++user) {
    if (belongs[user]) users.push_back(user);
  }
  parallel_ranges(users.size(), grain_for(cost),
                  [&](int64_t begin, int64_t end) { body(std::span(&users[begin], end - begin)); });
}

// The strategies that have a Tally.
template <class T>
void fold_votes(const Votes<T>& votes, const Pattern& groups, Strategy strategy, T threshold, double* out);

template <class T>
void borda(Context& context, const Votes<T>& votes, const Pattern& groups, double* out);

template <class T>
void copeland(Context& context, const Votes<T>& votes, const Pattern& groups, double* out);

}  // namespace recproof
