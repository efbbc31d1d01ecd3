// The strategies that fold each candidate's scores into a tally. A few members at a time stream past tallies that are
// in registers, so a small group's never reach memory, and a large one's wait in the first-level cache.
#include "cpu/aggregate.h"

namespace recproof {
namespace {

// The most members that are folded at a time, and the most columns if they lie side by side or must be gathered.
constexpr int kTogether = 12, kColumns = 2048, kGathered = 256;

template <class T>
struct Batch {
  const T *rows[kTogether], *later[kTogether];  // `later` is fetched meanwhile
  int members, count;
  bool opens;   // the group
  double* out;  // null unless it closes the group
  int64_t group_size;
};

template <Strategy S, class T>
void add_batch(const Batch<T> batch, T threshold, Tally<S, T, Vec<double>>* tallies) {
  using Wide = Tally<S, T, Vec<double>>;
  using Narrow = Tally<S, T, Vec<T>>;
  constexpr int L = kLanes<T>, W = kLanes<double>, kHalves = L / W, kLine = kLineBytes / RP_VECTOR_BYTES;
  const auto add = [&]<int N>(int i, auto... lanes) RP_INLINE {
    Wide sums[N * kHalves];
    [[maybe_unused]] Narrow narrow[N];
    RP_UNROLL
    for (int h = 0; h < N * kHalves; ++h) {
      sums[h] = batch.opens ? Wide::none() : tallies[i / W + h];
      if constexpr (Wide::kNeverRounds) narrow[h / kHalves] = Narrow::none();
    }
    RP_UNROLL_BY(1)
    for (int m = 0; m < batch.members; ++m) {
      __builtin_prefetch(batch.later[m] + i, 0, 2);
      RP_UNROLL
      for (int v = 0; v < N; ++v) {
        const T* from = batch.rows[m] + i + v * L;
        const Vec<T> x = Wide::prepare(load(from, lanes...));
        if constexpr (Wide::kNeverRounds) {
          narrow[v].merge(Narrow::of(x, threshold));
        } else {
          const auto halves = Wide::kLogs || sizeof...(lanes) ? widen(x) : load_wide(from);
          RP_UNROLL
          for (int h = 0; h < kHalves; ++h) sums[v * kHalves + h].merge(Wide::of(halves[h], threshold));
        }
      }
    }
    RP_UNROLL
    for (int h = 0; h < N * kHalves; ++h) {
      if constexpr (Wide::kNeverRounds) sums[h].merge({{widen(narrow[h / kHalves].parts[0])[h % kHalves]}});
      if (const int at = i + h * W; !batch.out) {
        tallies[at / W] = sums[h];
      } else if (sizeof...(lanes) == 0) {
        store(batch.out + at, sums[h].result(batch.group_size, threshold));
      } else if (at < batch.count) {
        store(batch.out + at, sums[h].result(batch.group_size, threshold), lanes_before<double>(at, batch.count));
      }
    }
  };
  int i = 0;
  for (; i + kLine * L <= batch.count; i += kLine * L) add.template operator()<kLine>(i);
  for (; i < batch.count; i += L) add.template operator()<1>(i, lanes_before<T>(i, batch.count));
}

template <class T>
using AddBatch = void (*)(const Batch<T>&, T threshold, void* tallies);

}  // namespace

template <class T>
void fold_votes(const Votes<T>& votes, const Pattern& groups, Strategy strategy, T threshold, double* out) {
  AddBatch<T> add = nullptr;
  with_tally(strategy, [&](auto s) {
    add = [](const Batch<T>& batch, T least, void* tallies) {
      constexpr Strategy S = decltype(s)::value;
      add_batch<S>(batch, least, static_cast<Tally<S, T, Vec<double>>*>(tallies));
    };
  });
  const int64_t size = votes.ballot.size, picked = votes.ballot.candidates != nullptr;
  const int64_t narrowest = picked ? 32 : 1024, widest = picked ? kGathered : kColumns, cost = picked ? 4 : 1;
  parallel_strips(groups, size, narrowest, widest, cost, [&](int64_t group, Span members, int64_t first, int count) {
    Vec<double> tallies[2 * kColumns / kLanes<double>];
    T buffers[kTogether][kGathered];
    Batch<T> batch;
    batch.count = count, batch.group_size = members.size();
    int64_t p = members.begin;
    do {
      const int64_t left = members.end - p;
      batch.members = left > kTogether ? kTogether / 2 : left, batch.opens = p == members.begin;
      batch.out = batch.members == left ? out + group * size + first : nullptr;
      // What is read next: the group's next members, or else its next strip, or else the next group.
      const bool again = batch.out && first + count < size;
      const int64_t next = again ? members.begin : p + batch.members;
      const int64_t next_first = again ? first + count : batch.out ? 0 : first;
      for (int m = 0; m < batch.members; ++m, ++p) {
        votes.announce(std::span(groups.indices, groups.nnz), p, first, count);
        batch.rows[m] = votes.read(groups.indices[p], first, count, buffers[m]);
        const int32_t later = groups.indices[std::min(next + m, groups.nnz - 1)];
        batch.later[m] = picked ? batch.rows[m] : votes.read(later, next_first, count, nullptr);
      }
      add(batch, threshold, tallies);
    } while (p < members.end);
  });
}

RP_INSTANTIATE(fold_votes);

}  // namespace recproof
