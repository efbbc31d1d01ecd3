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
  std::atomic<int64_t> next = 0;
  std::exception_ptr failure;
  // The team keeps its full size even for few tasks: libgomp ends the threads that a smaller team leaves out.
#pragma omp parallel
  try {
    for (int64_t task; (task = next.fetch_add(1, std::memory_order_relaxed)) < tasks;) run(body, task);
  } catch (...) {
    next = tasks;
#pragma omp critical
    failure = std::current_exception();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace recproof
