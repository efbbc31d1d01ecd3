// Borda and Copeland, which compare the candidates with each other.
#include <bit>

#include "cuda/aggregate.cuh"
#include "cuda/long_rows.cuh"

namespace recproof {
namespace {

// A block per user sorts `tile` scores at a time, a power of two, and looks each candidate up among them.
template <class T>
__global__ void __launch_bounds__(kThreads)
    rank_scores(const T* __restrict__ scores, Ballot ballot, const uint8_t* belongs, int tile, T* __restrict__ ranks) {
  using Key = decltype(sort_key(T()));
  if (belongs && !belongs[blockIdx.x]) return;
  Key* keys = dynamic_shared<Key>();
  scores += blockIdx.x * ballot.cols, ranks += blockIdx.x * ballot.size;
  for (int64_t first = 0; first < ballot.size; first += tile) {
    for (int i = threadIdx.x; i < tile; i += blockDim.x) {
      keys[i] = first + i < ballot.size ? sort_key(scores[ballot.col(first + i)]) : ~Key{0};
    }
    __syncthreads();
    for (int run = 2; run <= tile; run *= 2) {
      for (int step = run / 2; step > 0; step /= 2) {
        for (int pair = threadIdx.x; pair < tile / 2; pair += blockDim.x) {
          const int low = 2 * pair - (pair & (step - 1));
          const Key a = keys[low], b = keys[low + step];
          if ((a > b) == !(low & run)) keys[low] = b, keys[low + step] = a;
        }
        // Short steps stay within the 64 keys that one warp handles.
        if (step > 32 || (step == 1 && run >= 64)) {
          __syncthreads();
        } else {
          __syncwarp();
        }
      }
    }
    for (int64_t i = threadIdx.x; i < ballot.size; i += blockDim.x) {
      const T score = scores[ballot.col(i)];
      const Key key = sort_key(score);
      int below = 0, through = 0;
      for (int step = tile / 2; step > 0; step /= 2) {
        below += keys[below + step - 1] < key ? step : 0;
        through += keys[through + step - 1] <= key ? step : 0;
      }
      const T counts = (first ? ranks[i] : 0) + (below + (keys[below] < key) + through + (keys[through] <= key));
      ranks[i] = first + tile < ballot.size ? counts : mean_rank(score, counts);
    }
    __syncthreads();
  }
}

// A warp per user copies the candidates' scores into a row of `stride`.
template <class T>
__global__ void __launch_bounds__(kThreads) gather_scores(const T* __restrict__ scores, Ballot ballot, int64_t users,
                                                          const uint8_t* belongs, int64_t stride, T* __restrict__ out) {
  const int64_t user = grid_warp();
  if (user >= users || (belongs && !belongs[user])) return;
  RP_UNROLL_BY(4)
  for (int64_t i = lane_id(); i < stride; i += 32) {
    out[user * stride + i] = i < ballot.size ? scores[user * ballot.cols + ballot.col(i)] : 0;
  }
}

// A warp takes one group, 32 candidates and a few rivals, with their margins in registers while the members pass.
template <class T>
__global__ void __launch_bounds__(kThreads, 2)
    meet_rivals(const T* __restrict__ scores, int64_t size, int64_t stride, Pattern groups, double* out) {
  constexpr int V = 16 / sizeof(T), kRivals = 4 * V;
  using Margins = Pack<T, kRivals>;
  const int64_t batches = ceil_div(groups.rows, kWarps), own = blockIdx.x / batches * 32 + lane_id();
  const int64_t group = blockIdx.x % batches * kWarps + threadIdx.x / 32;
  T wins = 0;
  for (int64_t rival = blockIdx.y * kRivals; rival < size; rival += gridDim.y * kRivals) {
    const auto vote = [&](int64_t, int64_t first, int64_t end, int step) {
      Margins margins{};
      for (; first < end; first += step) {
        const int count = lesser<int64_t>(32, end - first);
        const int32_t user = groups.indices[first + lesser(lane_id(), count - 1)];
        RP_UNROLL_BY(2)
        for (int member = 0; member < count; ++member) {
          const T* row = scores + __shfl_sync(kWarpMask, user, member) * stride;
          const T score = row[own];
          RP_UNROLL
          for (int j = 0; j < kRivals; j += V) {
            const auto rivals = Pack<T, V>::load(row + rival + j);
            RP_UNROLL
            for (int v = 0; v < V; ++v) count_preference(margins.at[j + v], score, rivals.at[v]);
          }
          margins.at[0] = score == score ? margins.at[0] : score;
        }
      }
      return margins;
    };
    share_long_rows(groups, group < groups.rows ? group : -1, vote, [&](const Margins& margins) {
      RP_UNROLL
      for (int j = 0; j < kRivals; ++j) {
        if (rival + j < size) count_preference(wins, margins.at[j], T(0));
      }
      wins = margins.at[0] == margins.at[0] ? wins : margins.at[0];
    });
  }
  if (group < groups.rows && own < size) atomicAdd(out + group * size + own, static_cast<double>(wins));
}

}  // namespace

template <class T>
void borda(Context& context, const T* scores, Ballot ballot, Pattern groups, double* out) {
  const int tile = std::bit_ceil<uint64_t>(std::clamp<int64_t>(ballot.size, 64, 32768 / sizeof(T)));
  T* ranks = context.scratch<T>(groups.cols * ballot.size);
  launch(context, rank_scores<T>, {groups.cols, std::min(kThreads, tile / 2), 1, tile * sizeof(T)}, scores, ballot,
         members_of(context, groups), tile, ranks);
  fold(context, ranks, {nullptr, ballot.size, ballot.size}, groups, Strategy::kAdditive, 0, out);
}

template <class T>
void copeland(Context& context, const T* scores, Ballot ballot, Pattern groups, double* out) {
  const int64_t stride = ceil_div(ballot.size, 32) * 32;
  T* gathered = context.scratch<T>(groups.cols * stride);
  launch(context, gather_scores<T>, warp_each(groups.cols), scores, ballot, groups.cols, members_of(context, groups),
         stride, gathered);
  zero(context, out, groups.rows * ballot.size);
  launch(context, meet_rivals<T>,
         {ceil_div(groups.rows, kWarps) * stride / 32, kThreads, std::min<int64_t>(8, stride / 16)}, gathered,
         ballot.size, stride, groups, out);
}

RP_INSTANTIATE(borda);
RP_INSTANTIATE(copeland);

}  // namespace recproof
