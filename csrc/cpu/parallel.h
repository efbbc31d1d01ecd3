// The one place that starts threads. A result must not depend on how many there are: give each task its own
// outputs, and sum partial results in the order of fixed tasks.
#pragma once

#include <algorithm>
#include <vector>

#include "core/common.h"

namespace recproof {

// OpenMP's thread count, or 1 in a forked child.
int thread_count();

// Throws after Ctrl-C, or once another task of the same loop has thrown. parallel_for calls it before each task; a task
// or a serial loop that can last a second calls it as it goes. It takes a few nanoseconds.
void check_interrupt();

void run_tasks(int64_t tasks, void (*run)(void* body, int64_t task), void* body);

// Calls body(task) for each task in [0, tasks), in any order, and rethrows what one of them throws.
template <class Body>
void parallel_for(int64_t tasks, Body body) {
  run_tasks(tasks, [](void* erased, int64_t task) { (*static_cast<Body*>(erased))(task); }, &body);
}

// How many items of `cost` simple element operations each make a task worth handing to a thread.
inline int64_t grain_for(int64_t cost) { return std::max<int64_t>(1, (1 << 17) / std::max<int64_t>(cost, 1)); }

// Calls body(begin, end) on consecutive ranges of `grain` items.
template <class Body>
void parallel_ranges(int64_t count, int64_t grain, Body body) {
  parallel_for(ceil_div(count, grain), [&](int64_t task) { body(task * grain, std::min(count, (task + 1) * grain)); });
}

// The sum of body(begin, end) over those ranges, added in their order.
template <class Body>
auto parallel_sum(int64_t count, int64_t grain, Body body) {
  using Sum = decltype(body(count, count));
  std::vector<Sum> parts(ceil_div(count, grain));
  parallel_ranges(count, grain, [&](int64_t begin, int64_t end) { parts[begin / grain] = body(begin, end); });
  Sum total{};
  for (const Sum& part : parts) total += part;
  return total;
}

}  // namespace recproof
