#include "core/cofactors.h"

#include "core/svd.h"
#include "cpu/sgd_grid.h"

namespace recproof {
namespace {

// The factors and biases of one side of a matrix, and the share of the factors that a step keeps.
struct Side {
  float *factors, *bias;
  float keep;
};

// Width is 0 where it is known only at run time.
template <int Width, bool Biased>
void train_block(const Rating* begin, const Rating* end, const Side rows, const Side cols, int64_t width, float rate) {
  constexpr int L = kLanes<float>;
  if (Width) width = Width;
  for (const Rating* entry = begin; entry < end; ++entry) {
    const auto [row, col, value, weight] = *entry;
    float* __restrict left = rows.factors + row * width;
    float* __restrict right = cols.factors + col * width;
    Vec<float> products = load(left) * load(right);
    for (int64_t f = L; f < width; f += L) products += load(left + f) * load(right + f);
    const float pull = rate * ((Biased ? value - rows.bias[row] - cols.bias[col] : value) - sum_lanes(products));
    for (int64_t f = 0; f < width; f += L) {
      const Vec<float> p = load(left + f), q = load(right + f);
      store(left + f, (Biased ? p : rows.keep * p) + pull * q);
      store(right + f, (Biased ? q : cols.keep * q) + pull * p);
    }
    if (Biased) rows.bias[row] += pull, cols.bias[col] += pull;
  }
}

template <bool Biased>
void sweep(Grid& grid, Side rows, Side cols, int64_t width, float rate, int64_t epoch, int64_t seed) {
  auto* train = width == kFactorPadding ? train_block<kFactorPadding, Biased> : train_block<0, Biased>;
  grid.sweep({epoch, epoch + 1}, seed,
             [&](const Rating* begin, const Rating* end) { train(begin, end, rows, cols, width, rate); });
}

}  // namespace

void fit_cofactors(Context&, Pattern ratings, const float* values, Pattern links, const float* strengths,
                   Cofactors model, int64_t epochs, float rate, float user_decay, float item_decay, int64_t seed) {
  if (ratings.nnz == 0 || links.nnz == 0) throw std::invalid_argument("both matrices need a stored entry");
  Grid rated(ratings, values, nullptr, seed), linked(links, strengths, nullptr, seed);
  const Side users{model.users, model.user_bias, 1 - rate * user_decay};
  const Side items{model.items, nullptr, 1 - rate * item_decay}, partners{model.partners, model.partner_bias, 1};
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    sweep<false>(rated, users, items, model.width, rate, epoch, seed);
    sweep<true>(linked, users, partners, model.width, rate, epoch, seed);
  }
}

}  // namespace recproof
