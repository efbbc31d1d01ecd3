#include "core/svd.h"

#include "cpu/sgd_grid.h"

namespace recproof {
namespace {

// N is the number of vectors in a row of factors, or 0 when they are too many to unroll.
template <int N>
void train_block(const Rating* begin, const Rating* end, const SvdModel model, float rate, float penalty) {
  constexpr int L = kLanes<float>;
  const int64_t width = N ? N * L : model.width;
  for (const Rating* rating = begin; rating < end; ++rating) {
    float* __restrict user = model.user_factors + rating->user * width;
    float* __restrict item = model.item_factors + rating->item * width;
    float& user_bias = model.user_bias[rating->user];
    float& item_bias = model.item_bias[rating->item];
    Vec<float> products[2] = {};
    RP_UNROLL
    for (int64_t f = 0; f < width; f += L) products[N ? f / L % 2 : 0] += load(user + f) * load(item + f);
    const float residual = rating->value - (model.mean + user_bias + item_bias);
    const float step = rate * rating->weight, keep = 1 - step * penalty;
    const float pull = step * (residual - sum_lanes(products[0] + products[1]));
    RP_UNROLL
    for (int64_t f = 0; f < width; f += L) {
      const Vec<float> p = load(user + f), q = load(item + f);
      store(user + f, keep * p + pull * q);
      store(item + f, keep * q + pull * p);
    }
    user_bias = keep * user_bias + pull;
    item_bias = keep * item_bias + pull;
  }
}

}  // namespace

void fit_svd(Context&, Pattern ratings, const float* values, const float* weights, SvdModel model, int64_t epochs,
             float rate, float penalty, int64_t seed) {
  if (ratings.nnz == 0) return;
  Grid grid(ratings, values, weights, seed);
  constexpr int kMostUnrolled = 16;
  auto* train = train_block<0>;
  if (const int64_t vectors = model.width / kLanes<float>; vectors >= 1 && vectors <= kMostUnrolled) {
    with_count<kMostUnrolled>(vectors, [&]<int N>() { train = train_block<N>; });
  }
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    grid.sweep(epoch, seed, [&](const Rating* begin, const Rating* end) { train(begin, end, model, rate, penalty); });
  }
}

}  // namespace recproof
