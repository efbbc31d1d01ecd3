// What a running kernel needs of Python: its arrays, scratch, signals and exceptions.
#include <pthread.h>
#include <pybind11/numpy.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include <new>

#include "bindings/bindings.h"
#include "core/signals.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace recproof {
namespace {

constexpr size_t kCacheLine = 64;
// Taking the GIL from a busy thread costs 5 ms, so a kernel must not ask often.
constexpr int64_t kPollMilliseconds = 100;

unsigned long main_thread;
int64_t next_poll;

int64_t milliseconds() {
  timespec now;
#ifdef CLOCK_MONOTONIC_COARSE
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
#else
  clock_gettime(CLOCK_MONOTONIC, &now);
#endif
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

void set_error(const char* name, const std::exception& error) {
  py::set_error(py::module_::import("recproof.errors").attr(name), error.what());
}

}  // namespace

void prepare_calls() {
  main_thread = py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
  pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const std::out_of_range& error) {
      set_error("RangeError", error);
    } catch (const std::invalid_argument& error) {
      set_error("InputError", error);
    } catch (const std::length_error& error) {
      set_error("InputError", error);
    }
  });
}

void poll_signals() {
  if (PyThread_get_thread_ident() != main_thread || milliseconds() < next_poll) return;
  const py::gil_scoped_acquire acquire;
  next_poll = milliseconds() + kPollMilliseconds;
  if (PyErr_CheckSignals()) throw py::error_already_set();
}

void advise_huge_pages([[maybe_unused]] uintptr_t address, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes < 1 << 22) return;
  const uintptr_t skipped = -address % sysconf(_SC_PAGESIZE);
  madvise(reinterpret_cast<void*>(address + skipped), bytes - skipped, MADV_HUGEPAGE);
#endif
}

PythonContext::~PythonContext() {
  for (void* memory : heap_) operator delete(memory);
}

void* PythonContext::allocate(size_t bytes) {
  if (bytes == 0) return nullptr;
  if (allocator_.is_none()) {
    void*& memory = heap_.emplace_back();
    // An aligned request would not fit the block that the last call freed, and so would get cold memory.
    memory = operator new(bytes + kCacheLine);
    advise_huge_pages(reinterpret_cast<uintptr_t>(memory), bytes);
    const size_t skipped = -reinterpret_cast<uintptr_t>(memory) % kCacheLine;
    char* const start = static_cast<char*>(memory) + skipped;
#ifdef __SANITIZE_ADDRESS__
    ASAN_POISON_MEMORY_REGION(memory, skipped), ASAN_POISON_MEMORY_REGION(start + bytes, kCacheLine - skipped);
#endif
    return start;
  }
  const py::gil_scoped_acquire acquire;
  return address_of(arrays_.emplace_back(allocator_(bytes)), 1);
}

void* PythonContext::address_of(py::handle array, size_t element_size) {
  if (array.is_none()) return nullptr;
  void* address;
  const bool in_numpy = py::isinstance<py::array>(array);
  if (in_numpy) {
    const auto numpy = py::reinterpret_borrow<py::array>(array);
    if (static_cast<size_t>(numpy.itemsize()) != element_size || !(numpy.flags() & py::array::c_style)) {
      throw py::type_error("a kernel needs contiguous arrays of its own element types");
    }
    address = const_cast<void*>(numpy.data());
  } else {
    static const py::handle data_ptr = PyUnicode_InternFromString("data_ptr");
    const auto number = py::reinterpret_steal<py::object>(PyObject_CallMethodNoArgs(array.ptr(), data_ptr.ptr()));
    if (!number) throw py::error_already_set();
    address = PyLong_AsVoidPtr(number.ptr());
  }
  // Only a caller's input can be unaligned, so a copy serves as well.
  if ((reinterpret_cast<uintptr_t>(address) & (element_size - 1)) == 0) return address;
  return address_of(arrays_.emplace_back(array.attr(in_numpy ? "copy" : "clone")()), element_size);
}

}  // namespace recproof
