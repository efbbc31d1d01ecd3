// A block compares one row with all others by adding up the columns that the row has rated.
#pragma once

#include "cuda/scatter.cuh"

namespace recproof::knn {

struct Comparison {
  Similarity rule;
  int layers;
  Side rows, columns;
  const RowScale* scales;  // layers x rows
  const int64_t* origins;  // per entry of the columns, its position in the rows
};

// `predicted` is the number of layers that are centered as well.
Comparison prepare_comparison(Context& context, const Layers& ratings, Similarity rule, int predicted);

// Every lane gets the tally of rating(p) over the span.
template <class Rating>
RP_DEVICE Tally warp_tally(Span span, Rating rating) {
  constexpr int kTogether = 8;
  Tally own{};
  for (int64_t p = span.begin + lane_id(); p < span.end; p += 32 * kTogether) {
    float ratings[kTogether];
    RP_UNROLL
    for (int n = 0; n < kTogether; ++n) ratings[n] = p + 32 * n < span.end ? rating(p + 32 * n) : NAN;
    RP_UNROLL
    for (int n = 0; n < kTogether; ++n) own.add(ratings[n]);
  }
  return {warp_sum(own.count), warp_sum(own.sum), warp_sum(own.squares)};
}

// Hands out tasks to a fixed set of blocks, those of long rows first.
struct Queue {
  const int64_t* order;
  unsigned long long* taken;
  int64_t count;
  int repeats;  // task n stands for n * repeats, ..., (n + 1) * repeats - 1

  // The block's next task, or -1. Workspace::found starts it at 0.
  RP_DEVICE int64_t take() const {
    Workspace& shared = Workspace::get();
    __syncthreads();
    if (threadIdx.x == 0) {
      const int64_t n = atomicAdd(taken, 1ull);
      shared.task = n >= count * repeats ? -1 : repeats == 1 ? order[n] : order[n / repeats] * repeats + n % repeats;
      shared.found = 0;
    }
    __syncthreads();
    return shared.task;
  }

  // As many blocks as fill the card, unless their lists of `keys` each would pass 512 MB.
  Shape shape(int64_t keys) const {
    const int64_t blocks = std::clamp<int64_t>((1 << 26) / keys, 1, kProcessors * kBlocksPerProcessor);
    return {std::min(blocks, count * repeats), kThreads, 1, sizeof(Workspace)};
  }
};

// Task n concerns row rows[n], or row n if `rows` is null.
Queue make_queue(Context& context, const Pattern& matrix, const int64_t* rows, int64_t count, int repeats);

struct BlendedMoments : Moments<float> {
  Blend<float> blend;
};

// Calls function.template operator()<Slot>() with what a table keeps of a pair under this rule.
template <class Function>
void with_slot(const Similarity& rule, Function function) {
  if (rule.across != Across::kNone) return function.template operator()<BlendedMoments>();
  with_sums(rule, [&]<template <class> class Sums>() { function.template operator()<Sums<float>>(); });
}

template <class Slot>
RP_DEVICE float similarity_at(const Similarity& rule, const Table<Slot>& table, int slot) {
  if constexpr (std::is_same_v<Slot, BlendedMoments>) {
    return table[slot].blend.result(rule);
  } else {
    return similarity_of(rule, Slot(table[slot]));
  }
}

// The block calls drain(table) for one range of the other rows after another. The layers count from `first_layer`.
template <class Slot, class Drain>
RP_DEVICE void compare_row(const Comparison& data, int first_layer, int32_t row, Drain drain) {
  constexpr bool kBlended = std::is_same_v<Slot, BlendedMoments>;
  const Span span = data.rows.span(row);
  const int64_t nnz = data.rows.nnz;
  const auto column_of = [&](uint32_t n) { return data.rows.indices[span.begin + n]; };
  Scatter<Slot, decltype(column_of)> scatter(data.columns, data.rows.count, {0, data.rows.count}, span.size(),
                                             column_of);
  while (scatter.next()) {
    for (int round = 0; round < (kBlended ? data.layers : 1); ++round) {
      const float* own = data.rows.compared + (first_layer + round) * nnz + span.begin;
      const float* others = data.columns.compared + (first_layer + round) * nnz;
      scatter.add(
          others, row, [&](uint32_t n) { return own[n]; },
          [&](Slot& slot, float x, float y, uint32_t n, int64_t entry) {
            std::conditional_t<kBlended, Moments<float>, Slot>&kept = slot, sums = kept;
            sums.add(
                data.rule, data.layers, [&](int layer) { return layer ? own[layer * nnz + n] : x; },
                [&](int layer) { return layer ? others[layer * nnz + entry] : y; });
            kept = sums;
          });
      if constexpr (kBlended) {
        for (int slot = threadIdx.x; slot < scatter.table.size; slot += kThreads) {
          Moments<float>& sums = scatter.table[slot];
          scatter.table[slot].blend.add(data.rule, sums);
          sums = {};
        }
      }
    }
    drain(scatter.table);
  }
}

}  // namespace recproof::knn
