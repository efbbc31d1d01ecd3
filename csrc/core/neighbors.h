// The k rows most similar to each row.
#pragma once

#include "core/similarity.h"
#include "core/top_k.h"

namespace recproof::knn {

// Orders candidates as `beats` does. 0 is below them all.
RP_HD uint64_t key_of(float similarity, int32_t index) {
  const int32_t bits = bit_cast<int32_t>(similarity);
  const uint32_t ordered = bits ^ (bits >> 31 | INT32_MIN);
  return similarity == 0 ? 0 : uint64_t{ordered} << 32 | ~static_cast<uint32_t>(index);
}

RP_HD Candidate<float> candidate_of(uint64_t key) {
  const int32_t ordered = key >> 32;
  return {bit_cast<float>(ordered ^ (~ordered >> 31 | INT32_MIN)), static_cast<int32_t>(~key)};
}

RP_HD Candidate<float> no_neighbor() { return {0, -1}; }

// A row is not its own neighbor, nor is one with a similarity of 0.
void neighbors(Context& context, Layers ratings, Similarity rule, Ranking<float> out);

}  // namespace recproof::knn
