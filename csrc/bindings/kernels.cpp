// Compiled once and linked into every back end, each of which defines these kernels its own way.
#include "bindings/bindings.h"
#include "core/aggregate.h"
#include "core/combine_evidence.h"
#include "core/count_ranks.h"
#include "core/csr.h"
#include "core/dst_confidence.h"
#include "core/kmeans.h"
#include "core/knn_predict.h"
#include "core/masked_linear_loss.h"
#include "core/neighbors.h"
#include "core/noise.h"
#include "core/pairs.h"
#include "core/sample_pairs.h"
#include "core/spmm.h"
#include "core/top_k.h"

namespace recproof {

void bind_kernels(py::module_& module) {
  prepare_calls();
  bind(module, "dst_confidence", dst_confidence);
  bind(module, "mixture_noise", mixture_noise);
  bind(module, "mixture_noise_backward", mixture_noise_backward);
  bind(module, "neighbors", knn::neighbors);
  bind(module, "knn_predict", knn::knn_predict);
  bind(module, "philox_words", philox_words);
  bind(module, "sample_pairs", sample_pairs);
  RP_BIND_BOTH(module, aggregate);
  RP_BIND_BOTH(module, check_csr);
  RP_BIND_BOTH(module, combine_evidence);
  RP_BIND_BOTH(module, combine_evidence_backward);
  RP_BIND_BOTH(module, count_ranks);
  RP_BIND_BOTH(module, count_ranks_scores);
  RP_BIND_BOTH(module, dense_rows);
  RP_BIND_BOTH(module, kmeans);
  RP_BIND_BOTH(module, masked_linear_loss);
  RP_BIND_BOTH(module, masked_linear_loss_backward);
  RP_BIND_BOTH(module, masked_loss);
  RP_BIND_BOTH(module, masked_loss_backward);
  RP_BIND_BOTH(module, pair_dots);
  RP_BIND_BOTH(module, pair_spmm);
  RP_BIND_BOTH(module, sampled_linear);
  RP_BIND_BOTH(module, spmm);
  RP_BIND_BOTH(module, spmm_transposed);
  RP_BIND_BOTH(module, top_k);
  RP_BIND_BOTH(module, top_k_scores);
}

}  // namespace recproof
