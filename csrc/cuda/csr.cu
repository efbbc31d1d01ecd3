#include "core/csr.h"
#include "cuda/reduce.cuh"

namespace recproof {
namespace {

template <class T>
__global__ void check_kernel(Pattern matrix, const T* values, unsigned long long* report) {
  CsrReport own;
  for (int64_t p = grid_thread(); p < matrix.nnz; p += grid_threads()) {
    own.faults |= entry_faults(matrix.indices[p], matrix.cols, values[p]);
    own.descents += p > 0 && matrix.indices[p] <= matrix.indices[p - 1];
  }
  for (int64_t r = grid_thread(); r <= matrix.rows; r += grid_threads()) own.check_row(matrix, r);
  if (own.faults) atomicOr(&report[0], static_cast<unsigned long long>(own.faults));
  long long descents[1] = {own.descents};
  block_sum(descents);
  if (threadIdx.x == 0) atomicAdd(&report[1], static_cast<unsigned long long>(descents[0]));
}

// A block per row.
template <class T>
__global__ void scatter_rows(Pattern matrix, const T* values, T* out) {
  const Span row = matrix.row(blockIdx.x);
  for (int64_t p = row.begin + threadIdx.x; p < row.end; p += blockDim.x) {
    out[blockIdx.x * matrix.cols + matrix.indices[p]] = values[p];
  }
}

}  // namespace

template <class T>
void check_csr(Context& context, Pattern matrix, const T* values, int64_t* report) {
  zero(context, report, 2);
  launch(context, check_kernel<T>, strided(std::max(matrix.nnz, matrix.rows + 1)), matrix, values,
         reinterpret_cast<unsigned long long*>(report));
}

template <class T>
void dense_rows(Context& context, Pattern matrix, const T* values, T* out) {
  zero(context, out, matrix.rows * matrix.cols);
  launch(context, scatter_rows<T>, {matrix.rows, kThreads}, matrix, values, out);
}

RP_INSTANTIATE(check_csr);
RP_INSTANTIATE(dense_rows);

}  // namespace recproof
