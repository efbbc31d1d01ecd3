// A stable counting sort on several threads.
#pragma once

#include <utility>

#include "cpu/parallel.h"

namespace recproof {

// Groups the positions 0..count - 1 by their keys, which are below `groups`, and writes where each group starts.
// move(stretch, next) has to put each position p of a stretch, in order, at next[keys[p]]++.
template <class Move>
void parallel_groups(const int32_t* keys, int64_t count, int64_t groups, int64_t* starts, Move move) {
  const int64_t stretches = std::clamp<int64_t>(count / std::max(groups, grain_for(4)), 1, thread_count());
  const int64_t length = std::max<int64_t>(1, ceil_div(count, stretches));
  std::vector<int64_t> places(stretches * groups);
  parallel_ranges(count, length, [&](int64_t begin, int64_t end) {
    int64_t* counts = &places[begin / length * groups];
    for (int64_t p = begin; p < end; ++p) ++counts[keys[p]];
  });
  starts[0] = 0;
  for (int64_t group = 0, total = 0; group < groups; starts[++group] = total) {
    for (int64_t s = 0; s < stretches; ++s) total += std::exchange(places[s * groups + group], total);
  }
  parallel_ranges(count, length, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += grain_for(1)) {
      check_interrupt();
      move(Span{first, std::min(end, first + grain_for(1))}, &places[begin / length * groups]);
    }
  });
}

}  // namespace recproof
