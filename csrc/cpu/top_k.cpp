#include "cpu/panel_lists.h"
#include "cpu/parallel.h"
#include "cpu/rows.h"

namespace recproof {
namespace {

// Offers a range of items to the lists of a panel of users.
template <class T, int N>
void rank_panel(const T* users, const T* items, int64_t width, const Pattern& exclude, Span rows, Span range,
                Best<T>* best) {
  PanelLists<T, N> lists(best, rows.size());
  Panel<T, N>(users, rows, items, width)
      .each_tile(range, exclude, [&](int64_t first, auto& sums, const uint64_t* barred) RP_INLINE {
        lists.offer(first, sums, barred);
      });
}

// Offers up to 64 scores, of the items from `first` on, but for those with a bit in `barred`.
template <class T>
RP_HD void offer_word(const T* scores, int64_t first, int64_t count, uint64_t barred, Best<T>& best) {
  const Vec<T> threshold = splat<Vec<T>>(best.threshold());
  uint64_t hits = 0;
  if (count == 64) {
    RP_UNROLL
    for (int c = 0; c < 64; c += kLanes<T>) hits |= uint64_t{greater_bits<T>(load(scores + c), threshold)} << c;
  } else {
    for (int c = 0; c < count; ++c) hits |= uint64_t{scores[c] > best.threshold()} << c;
  }
  for (hits &= ~barred; hits; hits &= hits - 1) {
    best.offer({scores[std::countr_zero(hits)], static_cast<int32_t>(first + std::countr_zero(hits))});
  }
}

// As rank_panel, for users too few to fill its lanes. Here the lanes are factors.
template <class T>
void rank_few(const T* users, const T* items, int64_t width, const Pattern& exclude, Span range, Best<T>* best) {
  std::vector<Span> cursors;
  for (int64_t u = 0; u < exclude.rows; ++u) {
    const Span row = excluded(exclude, u);
    cursors.push_back({lower_bound(exclude.indices, row.begin, row.end, range.begin), row.end});
  }
  for (int64_t first = range.begin; first < range.end; first += 64) {
    const int64_t count = std::min<int64_t>(64, range.end - first);
    for (int64_t u = 0; u < exclude.rows; ++u) {
      T scores[64];
      dots_by_strips(0, count, width, scores, [&](auto strip, Span, Vec<T>* sums) RP_INLINE {
        const Held user(strip, users + u * width + strip.col);
        for (int64_t i = 0; i < count; ++i) user.add_product(items + (first + i) * width + strip.col, sums[i]);
      });
      uint64_t barred = 0;
      for (auto& [p, end] = cursors[u]; p < end && exclude.indices[p] < first + count; ++p) {
        barred |= uint64_t{1} << (exclude.indices[p] - first);
      }
      offer_word(scores, first, count, barred, best[u]);
    }
  }
}

}  // namespace

template <class T>
void top_k(Context&, const T* users, const T* items, int64_t width, Pattern exclude, Ranking<T> out) {
  constexpr int64_t kPanel = kPanelUsers<T>;
  const int64_t panels = ceil_div(exclude.rows, kPanel);
  // With fewer panels than threads, the threads share out the items of one panel after another instead.
  const int64_t splits = panels < thread_count() ? std::clamp<int64_t>(exclude.cols / 8192, 1, thread_count()) : 1;
  const int64_t share = ceil_div(exclude.cols, splits);
  const bool few = 2 * exclude.rows <= kLanes<T> && exclude.rows * (width / kLanes<T> + 4) <= width;
  const auto rank = [&](int64_t begin, int64_t end) {
    std::vector<Best<T>> best(splits * (end - begin), Best<T>(out.k, exclude.cols));
    parallel_for(splits, [&](int64_t split) {
      const Span range{split * share, std::min(exclude.cols, (split + 1) * share)};
      if (few) return rank_few(users, items, width, exclude, range, &best[split * (end - begin)]);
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
        offer_word(row + first, first, count, std::exchange(barred[word], 0), best);
      }
      best.write(out, r);
    }
  });
}

RP_INSTANTIATE(top_k);
RP_INSTANTIATE(top_k_scores);

}  // namespace recproof
