#include "cpu/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <exception>

namespace recproof {
namespace {

// libgomp's threads do not survive a fork, and a child that waited for them would hang.
bool forked = false;
const int fork_handler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

}  // namespace

int thread_count() { return forked ? 1 : omp_get_max_threads(); }

void run_tasks(int64_t tasks, void (*run)(void*, int64_t), void* body) {
  if (tasks < 2 || thread_count() == 1) {
    for (int64_t task = 0; task < tasks; ++task) run(body, task);
    return;
  }
  // Each thread starts on its own run of tasks, so that a repeated call finds its data in the same core's cache, and
  // then helps with the others' runs.
  struct alignas(64) Share {
    std::atomic<int64_t> taken = 0;
  };
  const int64_t count = std::min<int64_t>(tasks, thread_count());
  std::vector<Share> shares(count);
  std::exception_ptr failure;
  // The team keeps its full size even for few tasks: libgomp ends the threads that a smaller team leaves out.
#pragma omp parallel
  try {
    for (int64_t turn = 0; turn < count; ++turn) {
      const int64_t owner = (omp_get_thread_num() + turn) % count, end = (owner + 1) * tasks / count;
      for (int64_t task; (task = owner * tasks / count + shares[owner].taken++) < end;) run(body, task);
    }
  } catch (...) {
    for (Share& share : shares) share.taken = tasks;
#pragma omp critical
    failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace recproof
