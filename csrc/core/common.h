// What every kernel sees: a context, views of arrays that Python owns, and small integer helpers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>

#define RP_PRAGMA(text) _Pragma(#text)
#ifdef __CUDACC__
#define RP_HD __host__ __device__ __forceinline__
#define RP_UNROLL _Pragma("unroll")
#define RP_UNROLL_BY(count) RP_PRAGMA(unroll count)
#else
#define RP_HD inline __attribute__((always_inline))
#define RP_UNROLL _Pragma("GCC unroll 16")
#define RP_UNROLL_BY(count) RP_PRAGMA(GCC unroll count)
#endif

// Instantiates kernel templates for both element types.
#define RP_INSTANTIATE(kernel)                    \
  template decltype(kernel<float>) kernel<float>; \
  template decltype(kernel<double>) kernel<double>

namespace recproof {

using std::int32_t;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

// The first argument of every kernel.
struct Context {
  void* stream = nullptr;

  // Uninitialized memory from the caller's allocator, on the kernel's device. It serves the work that this call
  // queues on the stream. Call it from the launching thread only.
  template <class T>
  T* scratch(int64_t count) {
    return static_cast<T*>(allocate(count * sizeof(T)));
  }
  virtual void* allocate(size_t bytes) = 0;
};

template <class T>
RP_HD T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
RP_HD T greater(T a, T b) {
  return a < b ? b : a;
}
RP_HD int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Checking a device's numbers on the host would wait for it. So there, as in torch's indexing, a bad one fails an
// assertion, which prints the message and ends the process's use of the card.
RP_HD void check_range(bool inside, const char* message) {
  if (inside) return;
#ifdef __CUDA_ARCH__
  __assert_fail(message, "recproof", 0, "a kernel");
  __trap();
#else
  throw std::out_of_range(message);
#endif
}

// The first position in [begin, end) whose value is not below `value`.
template <class T>
RP_HD int64_t lower_bound(const T* sorted, int64_t begin, int64_t end, int64_t value) {
  while (begin < end) {
    const int64_t middle = (begin + end) >> 1;
    const bool below = sorted[middle] < value;
    begin = below ? middle + 1 : begin;
    end = below ? end : middle;
  }
  return begin;
}

struct Span {
  int64_t begin, end;
  RP_HD int64_t size() const { return end - begin; }
};

// The positions of an array, grouped by its values and ascending in each group.
struct Grouping {
  const int64_t* starts;
  const int64_t* order;
};

// A checked CSR pattern with ascending indices in each row, or a selection of its rows.
struct Pattern {
  const int64_t* indptr;
  const int32_t* indices;
  const int64_t* picks;  // the stored row behind each row; null selects them all
  int64_t rows, stored_rows, cols, nnz;

  RP_HD Span row(int64_t r) const {
    if (picks) {
      r = picks[r];
      check_range(r >= 0 && r < stored_rows, "a row number is out of range");
    }
    return {indptr[r], indptr[r + 1]};
  }
  // The stored row that holds an entry.
  RP_HD int64_t row_of(int64_t entry) const { return lower_bound(indptr, 1, stored_rows, entry + 1) - 1; }
  RP_HD int64_t mean_row_size() const { return stored_rows ? ceil_div(nnz, stored_rows) : 0; }
};

}  // namespace recproof
