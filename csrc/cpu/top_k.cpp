#include <bit>

#include "cpu/best.h"
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace recproof {
namespace {

constexpr int kMostVectors = kRegisters / 8;
constexpr int64_t kItemChunk = 24 * 128;  // a multiple of every tile height

// Ranks a range of items for a panel of up to N vectors of users. Each lane is a user, so item factors are read where
// they lie, and one comparison tests a vector of scores against those users' thresholds while it is in a register.
template <class T, int N>
void rank_panel(const T* users, const T* items, int64_t width, const Pattern& exclude, Span panel, Span range,
                Best<T>* best) {
  constexpr int L = kLanes<T>, kTile = N <= 2 && N < kMostVectors ? 8 : 6;
  std::vector<Vec<T>> packed(width * N);
  Vec<T> thresholds[N];
  Span cursors[N * L];
  for (int u = 0; u < N * L; ++u) {
    thresholds[u / L][u % L] = u < panel.size() ? best[u].threshold() : T(INFINITY);
    if (u >= panel.size()) continue;
    for (int64_t f = 0; f < width; ++f) packed[f * N + u / L][u % L] = users[(panel.begin + u) * width + f];
    const Span row = excluded(exclude, panel.begin + u);
    cursors[u] = {lower_bound(exclude.indices, row.begin, row.end, range.begin), row.end};
  }

  uint64_t barred[kItemChunk];  // per item, a bit for each user who excludes it
  for (int64_t chunk = range.begin; chunk < range.end; chunk += kItemChunk) {
    const int64_t chunk_end = std::min(range.end, chunk + kItemChunk);
    std::fill_n(barred, chunk_end - chunk, 0);
    for (int u = 0; u < panel.size(); ++u) {
      auto [p, end] = cursors[u];
      for (; p < end && exclude.indices[p] < chunk_end; ++p) barred[exclude.indices[p] - chunk] |= uint64_t{1} << u;
      cursors[u].begin = p;
    }
    for (int64_t first = chunk; first < chunk_end; first += kTile) {
      const T* rows[kTile];
      RP_UNROLL
      for (int i = 0; i < kTile; ++i) rows[i] = items + std::min(first + i, chunk_end - 1) * width;
      Vec<T> sums[kTile][N] = {};
      for (int64_t f = 0; f < width; ++f) {
        RP_UNROLL
        for (int i = 0; i < kTile; ++i) {
          RP_UNROLL
          for (int v = 0; v < N; ++v) sums[i][v] += rows[i][f] * packed[f * N + v];
        }
      }
      T scores[kTile][N * L];
      uint64_t hits[kTile] = {};
      RP_UNROLL
      for (int i = 0; i < kTile; ++i) {
        RP_UNROLL
        for (int v = 0; v < N; ++v) {
          store(scores[i] + v * L, sums[i][v]);
          hits[i] |= uint64_t{greater_bits<T>(sums[i][v], thresholds[v])} << v * L;
        }
      }
      for (int i = 0; i < std::min<int64_t>(kTile, chunk_end - first); ++i) {
        for (uint64_t left = hits[i] & ~barred[first - chunk + i]; left; left &= left - 1) {
          const int u = std::countr_zero(left);
          best[u].offer({scores[i][u], static_cast<int32_t>(first + i)});
          thresholds[u / L][u % L] = best[u].threshold();
        }
      }
    }
  }
}

}  // namespace

template <class T>
void top_k(Context&, const T* users, const T* items, int64_t width, Pattern exclude, Ranking<T> out) {
  constexpr int64_t kPanel = kMostVectors * kLanes<T>;
  const int64_t size = Best<T>::size_for(out.k, exclude.cols), panels = ceil_div(exclude.rows, kPanel);
  // With fewer panels than threads, the threads share out the items of one panel after another instead.
  const int64_t splits = panels < thread_count() ? std::clamp<int64_t>(exclude.cols / 8192, 1, thread_count()) : 1;
  const int64_t share = ceil_div(exclude.cols, splits);
  const auto rank = [&](int64_t begin, int64_t end) {
    std::vector<Candidate<T>> memory(splits * (end - begin) * size);
    std::vector<Best<T>> best(splits * (end - begin));
    for (size_t b = 0; b < best.size(); ++b) best[b] = Best<T>(&memory[b * size], size);
    parallel_for(splits, [&](int64_t split) {
      const Span range{split * share, std::min(exclude.cols, (split + 1) * share)};
      with_count<kMostVectors>(ceil_div(end - begin, kLanes<T>), [&]<int N>() {
        rank_panel<T, N>(users, items, width, exclude, {begin, end}, range, &best[split * (end - begin)]);
      });
    });
    for (int64_t u = 0; u < end - begin; ++u) {
      for (int64_t split = 1; split < splits; ++split) {
        for (int64_t c = 0; c < size; ++c) best[u].offer(memory[(split * (end - begin) + u) * size + c]);
      }
      best[u].finish(out, begin + u);
    }
  };
  if (splits == 1) return parallel_ranges(exclude.rows, kPanel, rank);
  for (int64_t begin = 0; begin < exclude.rows; begin += kPanel) rank(begin, std::min(exclude.rows, begin + kPanel));
}

template <class T>
void top_k_scores(Context&, const T* scores, Pattern exclude, Ranking<T> out) {
  constexpr int L = kLanes<T>;
  const int64_t size = Best<T>::size_for(out.k, exclude.cols), words = ceil_div(exclude.cols, 64);
  parallel_ranges(exclude.rows, grain_for(exclude.cols + 256 * size), [&](int64_t begin, int64_t end) {
    std::vector<Candidate<T>> memory(size);
    std::vector<uint64_t> barred(words);
    for (int64_t r = begin; r < end; ++r) {
      const T* row = scores + r * exclude.cols;
      const Span span = excluded(exclude, r);
      for (int64_t p = span.begin; p < span.end; ++p) {
        barred[exclude.indices[p] >> 6] |= uint64_t{1} << (exclude.indices[p] & 63);
      }
      Best<T> best(memory.data(), size);
      for (int64_t word = 0; word < words; ++word) {
        const int64_t first = word * 64, count = std::min<int64_t>(64, exclude.cols - first);
        const Vec<T> threshold = splat<Vec<T>>(best.threshold());
        uint64_t hits = 0;
        if (count == 64) {
          RP_UNROLL
          for (int c = 0; c < 64; c += L) hits |= uint64_t{greater_bits<T>(load(row + first + c), threshold)} << c;
        } else {
          for (int c = 0; c < count; ++c) hits |= uint64_t{row[first + c] > best.threshold()} << c;
        }
        for (hits &= ~std::exchange(barred[word], 0); hits; hits &= hits - 1) {
          const int32_t col = first + std::countr_zero(hits);
          best.offer({row[col], col});
        }
      }
      best.finish(out, r);
    }
  });
}

RP_INSTANTIATE(top_k);
RP_INSTANTIATE(top_k_scores);

}  // namespace recproof
