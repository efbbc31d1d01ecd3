#include "core/adam_factors.h"

#include "cpu/parallel.h"
#include "cpu/rows.h"

namespace recproof {

void adam_factors(Context&, Pattern ratings, const float* values, int64_t batch, const int64_t* runs, int64_t steps,
                  const AdamFactors model) {
  constexpr int L = kLanes<float>;
  const int64_t width = model.width, cells = (ratings.rows + ratings.cols) * width;
  std::vector<Vec<float>> memory(ceil_div(cells, L));
  float *grad = reinterpret_cast<float*>(memory.data()), *item_grad = grad + ratings.rows * width;
  const float* items = model.table + ratings.rows * width;
  std::vector<float> errors(ratings.cols);
  for (int64_t step = 1; step <= steps; ++step) {
    const int64_t first_user = runs[step - 1] * batch;
    for (int64_t user = first_user; user < std::min(ratings.rows, first_user + batch); ++user) {
      const Span row = ratings.row(user);
      const int32_t* rated = ratings.indices + row.begin;
      const float* factors = model.table + user * width;
      row_dots(rated, row.size(), items, factors, width, errors.data());
      for (int64_t e = 0; e < row.size(); ++e) errors[e] = 2 * (errors[e] - values[row.begin + e]);
      weighted_rows(rated, errors.data(), row.size(), items, width, false, grad + user * width);
      for (int64_t f = 0; f < width; f += L) {
        const int lanes = lanes_before<float>(f, width);
        const Vec<float> own = load(factors + f, lanes);
        for (int64_t e = 0; e < row.size(); ++e) {
          float* sum = item_grad + rated[e] * width + f;
          store(sum, load(sum, lanes) + errors[e] * own, lanes);
        }
      }
    }
    const double root = std::sqrt(1 - std::pow(model.beta2, step));
    const float size = model.rate * root / (1 - std::pow(model.beta1, step)), floor = model.epsilon * root;
    parallel_ranges(cells, 1 << 14, [=](int64_t begin, int64_t end) {
      const AdamFactors adam = model;
      for (int64_t i = begin; i < end; i += L) {
        const int lanes = lanes_before<float>(i, end);
        const Vec<float> weight = load(adam.table + i, lanes), slope = load(grad + i) + adam.decay * weight;
        const Vec<float> first = adam.beta1 * load(adam.first + i, lanes) + (1 - adam.beta1) * slope;
        const Vec<float> second = adam.beta2 * load(adam.second + i, lanes) + (1 - adam.beta2) * slope * slope;
        store(adam.table + i, weight - size * first / (Lanes<Vec<float>>::sqrt(second) + floor), lanes);
        store(adam.first + i, first, lanes);
        store(adam.second + i, second, lanes);
        store(grad + i, Vec<float>{});
      }
    });
  }
}

}  // namespace recproof
