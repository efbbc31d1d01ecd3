#include "cpu/best.h"
#include "cpu/panel.h"
#include "cpu/parallel.h"

namespace recproof {
namespace {

// Offers a range of items to the lists of a panel of users.
template <class T, int N>
void rank_panel(const T* users, const T* items, int64_t width, const Pattern& exclude, Span rows, Span range,
                Best<T>* best) {
  constexpr int L = kLanes<T>, kTile = Panel<T, N>::kTile;
  T thresholds[N * L];
  for (int u = 0; u < N * L; ++u) thresholds[u] = u < rows.size() ? best[u].threshold() : T(INFINITY);
  Panel<T, N>(users, rows, items, width)
      .each_tile(range, exclude, [&](int64_t first, auto& sums, const uint64_t* barred) RP_INLINE {
        T scores[kTile][N * L];
        uint64_t hits[kTile] = {};
        RP_UNROLL
        for (int i = 0; i < kTile; ++i) {
          RP_UNROLL
          for (int v = 0; v < N; ++v) {
            store(scores[i] + v * L, sums[i][v]);
            hits[i] |= uint64_t{greater_bits<T>(sums[i][v], load(thresholds + v * L))} << v * L;
          }
        }
        for (int i = 0; i < kTile; ++i) {
          for (uint64_t left = hits[i] & ~barred[i]; left; left &= left - 1) {
            const int u = std::countr_zero(left);
            best[u].offer({scores[i][u], static_cast<int32_t>(first + i)});
            thresholds[u] = best[u].threshold();
          }
        }
      });
}

}  // namespace

template <class T>
void top_k(Context&, const T* users, const T* items, int64_t width, Pattern exclude, Ranking<T> out) {
  constexpr int64_t kPanel = kPanelUsers<T>;
  const int64_t panels = ceil_div(exclude.rows, kPanel);
  // With fewer panels than threads, the threads share out the items of one panel after another instead.
  const int64_t splits = panels < thread_count() ? std::clamp<int64_t>(exclude.cols / 8192, 1, thread_count()) : 1;
  const int64_t share = ceil_div(exclude.cols, splits);
  const auto rank = [&](int64_t begin, int64_t end) {
    std::vector<Best<T>> best(splits * (end - begin), Best<T>(out.k, exclude.cols));
    parallel_for(splits, [&](int64_t split) {
      const Span range{split * share, std::min(exclude.cols, (split + 1) * share)};
      with_count<kPanelVectors>(ceil_div(end - begin, kLanes<T>), [&]<int N>() {
        rank_panel<T, N>(users, items, width, exclude, {begin, end}, range, &best[split * (end - begin)]);
      });
    });
    for (int64_t u = 0; u < end - begin; ++u) {
      for (int64_t split = 1; split < splits; ++split) best[u].merge(best[split * (end - begin) + u]);
      best[u].write(out, begin + u);
    }
  };
  if (splits == 1) return parallel_ranges(exclude.rows, kPanel, rank);
  for (int64_t begin = 0; begin < exclude.rows; begin += kPanel) rank(begin, std::min(exclude.rows, begin + kPanel));
}

template <class T>
void top_k_scores(Context&, const T* scores, Pattern exclude, Ranking<T> out) {
  constexpr int L = kLanes<T>;
  const int64_t words = ceil_div(exclude.cols, 64);
  parallel_ranges(exclude.rows, grain_for(exclude.cols + 256 * out.k), [&](int64_t begin, int64_t end) {
    Best<T> best(out.k, exclude.cols);
    std::vector<uint64_t> barred(words);
    for (int64_t r = begin; r < end; ++r) {
      const T* row = scores + r * exclude.cols;
      const Span span = excluded(exclude, r);
      for (int64_t p = span.begin; p < span.end; ++p) {
        barred[exclude.indices[p] >> 6] |= uint64_t{1} << (exclude.indices[p] & 63);
      }
      best.clear();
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
      best.write(out, r);
    }
  });
}

RP_INSTANTIATE(top_k);
RP_INSTANTIATE(top_k_scores);

}  // namespace recproof
