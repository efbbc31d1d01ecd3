// Rounds of work in pairs, without a barrier after each round. On a busy machine, a barrier would make all threads wait
// for whichever of them the system has put aside.
#pragma once

#include <atomic>
#include <thread>

#include "cpu/parallel.h"

namespace recproof {

// In each of `steps`, each of `count` lanes meets another of `count` partners: meet(lane, partner(lane, step)). A
// meeting starts once both have finished their earlier ones. A thread keeps to its own lanes while any of them can go
// on.
template <class Partner, class Meet>
void parallel_meetings(int64_t count, int64_t steps, Partner partner, Meet meet) {
  constexpr int64_t kBusy = -1;
  struct alignas(64) Next {
    std::atomic<int64_t> step = 0;
  };
  std::vector<Next> lanes(count), partners(count);
  const auto advance = [&](int64_t lane) {
    int64_t step = lanes[lane].step;
    if (step == kBusy || step == steps) return false;
    const int64_t other = partner(lane, step);
    if (partners[other].step != step || !lanes[lane].step.compare_exchange_strong(step, kBusy)) return false;
    meet(lane, other);
    partners[other].step = lanes[lane].step = step + 1;
    check_interrupt();
    return true;
  };
  const int64_t workers = std::min<int64_t>(count, thread_count());
  parallel_for(workers, [&](int64_t worker) {
    const int64_t begin = worker * count / workers, end = (worker + 1) * count / workers;
    while (std::any_of(lanes.begin(), lanes.end(), [&](const Next& lane) { return lane.step != steps; })) {
      bool moved = false;
      for (int64_t lane = begin; lane < end; ++lane) moved |= advance(lane);
      for (int64_t lane = end; !moved && lane < begin + count; ++lane) moved = advance(lane % count);
      if (!moved) check_interrupt(), std::this_thread::yield();
    }
  });
}

}  // namespace recproof
