// Fibers start with ucontext and then switch with the compiler's setjmp, which makes no system call.
#include "emulator.h"

#include <cuda_runtime.h>
#include <ucontext.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(...)
#define __sanitizer_finish_switch_fiber(...)
#endif
// Before a jump, AddressSanitizer would clear the red zones of frames that are still alive.
#define SWITCHES_STACKS __attribute__((noinline, no_sanitize_address))

#include <algorithm>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <utility>
#include <vector>

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

bool reverse = false;
std::string removed_barrier;
std::set<std::string> barriers;

namespace {

constexpr int kMostThreads = 1024;
constexpr size_t kStackBytes = 256 * 1024, kMostSharedBytes = 99 * 1024;  // what every card from sm_80 on has

static_assert(__STDCPP_DEFAULT_NEW_ALIGNMENT__ >= 16, "shared memory must be aligned for 16-byte accesses");

enum class State { kAtWarp, kAtBarrier, kDone };

struct Fiber {
  void* resume[5];
  std::unique_ptr<char[]> stack;
  State state;
};

Fiber fibers[kMostThreads];
void* scheduler[5];
[[maybe_unused]] const void* scheduler_stack;
[[maybe_unused]] size_t scheduler_stack_bytes;
const std::function<void()>* current_kernel;
uint64_t offered[32], exchanged[32];
std::vector<void*> declared;
std::vector<char> dynamic_memory;
std::exception_ptr fault;

SWITCHES_STACKS void jump(void** to) { __builtin_longjmp(to, 1); }

SWITCHES_STACKS void pause(State state) {
  Fiber& fiber = fibers[threadIdx.x];
  fiber.state = state;
  __sanitizer_start_switch_fiber(nullptr, scheduler_stack, scheduler_stack_bytes);
  if (!__builtin_setjmp(fiber.resume)) jump(scheduler);
  __sanitizer_finish_switch_fiber(nullptr, &scheduler_stack, &scheduler_stack_bytes);
}

void fiber_main() {
  __sanitizer_finish_switch_fiber(nullptr, &scheduler_stack, &scheduler_stack_bytes);
  while (true) {
    try {
      (*current_kernel)();
    } catch (...) {
      fault = std::current_exception();
    }
    pause(State::kDone);
  }
}

SWITCHES_STACKS void start(Fiber& fiber) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {fiber.stack.get(), 0, kStackBytes};
  makecontext(&context, fiber_main, 0);
  setcontext(&context);
}

SWITCHES_STACKS void run_thread(int thread) {
  threadIdx.x = thread;
  Fiber& fiber = fibers[thread];
  const bool started = fiber.stack != nullptr;
  if (!started) fiber.stack = std::make_unique_for_overwrite<char[]>(kStackBytes);
  __sanitizer_start_switch_fiber(nullptr, fiber.stack.get(), kStackBytes);
  if (!__builtin_setjmp(scheduler)) started ? jump(fiber.resume) : start(fiber);
  __sanitizer_finish_switch_fiber(nullptr, nullptr, nullptr);
}

int in_order(int position, int count) { return reverse ? count - 1 - position : position; }

// The state that these fibers share. If they differ, the kernel would hang or be undefined on a card.
State common_state(int first, int count) {
  for (int thread = first; thread < first + count; ++thread) {
    if (!fault && fibers[thread].state != fibers[first].state) {
      fault = std::make_exception_ptr(std::runtime_error("only some threads reached a barrier or a warp function"));
    }
  }
  if (!fault) return fibers[first].state;
  for (Fiber& fiber : fibers) fiber.stack.reset();
  std::rethrow_exception(std::exchange(fault, nullptr));
}

void run_block(int threads) {
  declared.clear();
  std::ranges::fill(dynamic_memory, -1);
  do {
    for (int warp = 0; warp < threads / 32; ++warp) {
      const int first = 32 * in_order(warp, threads / 32);
      do {
        std::copy_n(offered, 32, exchanged);
        for (int lane = 0; lane < 32; ++lane) run_thread(first + in_order(lane, 32));
      } while (common_state(first, 32) == State::kAtWarp);
    }
  } while (common_state(0, threads) == State::kAtBarrier);
}

}  // namespace

void launch(dim3 grid, int threads, size_t shared_bytes, void*, const std::function<void()>& kernel) {
  if (threads < 32 || threads > kMostThreads || threads % 32 || shared_bytes > kMostSharedBytes) {
    throw std::runtime_error("invalid launch configuration");
  }
  static std::mutex device;
  const std::lock_guard lock(device);
  gridDim = grid, blockDim = threads, threadIdx = dim3(0, 0, 0), current_kernel = &kernel;
  dynamic_memory = std::vector<char>(shared_bytes);
  for (unsigned y = 0; y < grid.y; ++y) {
    for (unsigned x = 0; x < grid.x; ++x) {
      blockIdx = dim3(in_order(x, grid.x), in_order(y, grid.y), 0);
      run_block(threads);
    }
  }
}

void* allocate_shared(size_t bytes) { return operator new(bytes); }

void declare_shared(void* memory, size_t bytes) {
  if (std::find(declared.begin(), declared.end(), memory) != declared.end()) return;
  declared.push_back(memory);
  memset(memory, -1, bytes);
}

void* dynamic_shared() { return dynamic_memory.data(); }

void block_barrier(const char* file, int line) {
  static const char* last_file;
  static int last_line;
  static std::string site;
  if (file != last_file || line != last_line) {
    last_file = file, last_line = line;
    site = std::string(strrchr(file, '/') + 1) + ":" + std::to_string(line);
  }
  if (threadIdx.x == 0) barriers.insert(site);
  if (site != removed_barrier) pause(State::kAtBarrier);
}

const uint64_t* exchange(unsigned mask, uint64_t own) {
  if (mask != ~0u) throw std::runtime_error("warp functions need all 32 lanes");
  offered[threadIdx.x % 32] = own;
  pause(State::kAtWarp);
  return exchanged;
}

}  // namespace emulator
