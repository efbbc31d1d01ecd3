// The k rows most similar to each row.
#pragma once

#include "core/similarity.h"
#include "core/top_k.h"

namespace recproof::knn {

// A row is not its own neighbor, nor is one with a similarity of 0. Short lists end in (-1, 0).
void neighbors(Context& context, Layers ratings, Similarity rule, Ranking<float> out);

}  // namespace recproof::knn
