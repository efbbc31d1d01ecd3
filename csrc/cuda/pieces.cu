#include "cuda/pieces.cuh"

#include "cuda/block.cuh"
#include "cuda/pack.cuh"

namespace recproof {
namespace {

constexpr int kPerThread = 4, kChunkRows = kPerThread * kThreads;

// A block per chunk of rows. A first launch without `starts` writes each chunk's total; one chunk needs none.
__global__ void __launch_bounds__(kThreads) lay_end_to_end(Pattern matrix, int64_t* totals, int64_t* starts) {
  const int64_t first = grid_thread() * kPerThread;
  int64_t sizes[kPerThread], own = 0, earlier = 0;
  RP_UNROLL
  for (int n = 0; n < kPerThread; ++n) own += sizes[n] = first + n < matrix.rows ? matrix.row(first + n).size() : 0;
  const auto prefix = block_prefix(own);
  if (!starts) {
    if (threadIdx.x == 0) totals[blockIdx.x] = prefix.total;
    return;
  }
  for (unsigned chunk = threadIdx.x; chunk < blockIdx.x; chunk += kThreads) earlier += totals[chunk];
  int64_t end = block_prefix(earlier).total + prefix.before;
  if (first == 0) starts[0] = 0;
  RP_UNROLL
  for (int n = 0; n < kPerThread; ++n) {
    if (first + n < matrix.rows) starts[first + n + 1] = end += sizes[n];
  }
}

// A block per piece and strip of columns, whose warps take turns at the tails. Only a row's first tail has work.
template <class T, int V>
__global__ void __launch_bounds__(kThreads) add_tails_kernel(Pieces pieces, const T* tails, int64_t width, T* out) {
  using Sum = Pack<T, V>;
  RP_SHARED(Sum[kThreads], parts);
  const int64_t row = pieces.owners[blockIdx.x], col = (blockIdx.y * 32 + lane_id()) * V;
  if (row < 0) return;
  const int64_t end = col < width ? pieces.tails(row, pieces.exponent()).end : 0;
  Sum sum{};
  RP_UNROLL_BY(4)
  for (int64_t piece = blockIdx.x + threadIdx.x / 32; piece < end; piece += kWarps) {
    sum.add(Sum::load(tails + piece * width + col));
  }
  parts[threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x >= 32 || col >= width) return;
  for (int warp = 1; warp < kWarps; ++warp) sum.add(parts[32 * warp + threadIdx.x]);
  sum.add(Sum::load(out + row * width + col));
  sum.store(out + row * width + col);
}

}  // namespace

Pieces::Pieces(Context& context, const Pattern& matrix, int shortest, int64_t most)
    : matrix(matrix), starts(matrix.indptr), owners(nullptr), count(0), least(shortest) {
  const int64_t expected = matrix.picks ? 2 * matrix.rows * matrix.mean_row_size() + matrix.cols : matrix.nnz;
  while (expected > most << least) ++least;
  if (matrix.rows == 0 || matrix.cols <= int64_t{1} << least) return;
  count = ceil_div(expected, int64_t{1} << least);
  owners = context.scratch<int32_t>(count);
  if (!matrix.picks) return;
  const int64_t chunks = ceil_div(matrix.rows, kChunkRows);
  int64_t *laid = context.scratch<int64_t>(matrix.rows + 1 + chunks), *totals = laid + matrix.rows + 1;
  launch(context, lay_end_to_end, {chunks - 1, kThreads}, matrix, totals, nullptr);
  launch(context, lay_end_to_end, {chunks, kThreads}, matrix, totals, laid);
  starts = laid;
}

template <class T>
void add_tails(Context& context, const Pieces& pieces, const T* tails, int64_t width, T* out) {
  with_pack<T>(width, {tails, out}, [&](auto v) {
    launch(context, add_tails_kernel<T, v>, {pieces.count, kThreads, ceil_div(width, 32 * v)}, pieces, tails, width,
           out);
  });
}

RP_INSTANTIATE(add_tails);

}  // namespace recproof
