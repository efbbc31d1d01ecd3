#include "cpu/parallel.h"

#include <omp.h>
#include <pthread.h>

#include <atomic>
#include <cstdio>
#include <exception>
#include <utility>

#include "core/signals.h"

namespace recproof {
namespace {

// Whether this process came from a fork with no exec since, which Linux keeps as the flag PF_FORKNOEXEC.
bool born_by_fork() {
  unsigned flags = 0;
  if (FILE* status = fopen("/proc/self/stat", "r")) {
    if (fscanf(status, "%*d (%*[^)]) %*c %*d %*d %*d %*d %*d %u", &flags) != 1) flags = 0;
    fclose(status);
  }
  return flags & 0x40;
}

// libgomp's threads do not survive a fork, and a child that waited for them would hang. torch may have started them
// before this module was loaded.
bool forked = born_by_fork();
const int fork_handler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

struct Abandoned {};
// Set once a task of the loop that this thread works for has thrown.
thread_local const std::atomic<bool>* loop_failed = nullptr;

}  // namespace

int thread_count() { return forked ? 1 : omp_get_max_threads(); }

void check_interrupt() {
  if (loop_failed && loop_failed->load(std::memory_order_relaxed)) throw Abandoned{};
  poll_signals();
}

void run_tasks(int64_t tasks, void (*run)(void*, int64_t), void* body) {
  if (tasks < 2 || thread_count() == 1) {
    for (int64_t task = 0; task < tasks; ++task) check_interrupt(), run(body, task);
    return;
  }
  // Each thread starts on its own run of tasks, so that a repeated call finds its data in the same core's cache, and
  // then helps with the others' runs.
  struct alignas(64) Share {
    std::atomic<int64_t> taken = 0;
  };
  const int64_t count = std::min<int64_t>(tasks, thread_count());
  std::vector<Share> shares(count);
  alignas(64) std::atomic<bool> failed = false;
  std::exception_ptr failure;
  // The team keeps its full size even for few tasks: libgomp ends the threads that a smaller team leaves out.
#pragma omp parallel
  {
    const auto* outer = std::exchange(loop_failed, &failed);
    try {
      for (int64_t turn = 0; turn < count; ++turn) {
        const int64_t owner = (omp_get_thread_num() + turn) % count, end = (owner + 1) * tasks / count;
        for (int64_t task; (task = owner * tasks / count + shares[owner].taken++) < end;) {
          check_interrupt(), run(body, task);
        }
      }
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    loop_failed = outer;
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace recproof
