"""Recommenders, a file and a line each."""

from recproof.protocols import Model
from recproof.registry import Registry

MODELS = Registry(Model, __name__)
MODELS.add("svd", "svd:SVD", "Biased matrix factorization by SGD", tiny={"rank": 4, "epochs": 5})
MODELS.add("nmf", "nmf:NMF", "Non-negative matrix factorization", tiny={"rank": 4, "epochs": 6})
MODELS.add("popularity", "popularity:Popularity", "The most-rated items, the same for everyone")
MODELS.add("ease", "ease:EASE", "Closed-form item-to-item regression", tiny={"penalty": 5.0})

_SAMPLED = {"epochs": 2, "rank": 4}
MODELS.add("bpr", "bpr:BPR", "Pairwise ranking factorization", tiny=_SAMPLED)
MODELS.add("neumf", "neumf:NeuMF", "Factorization beside a multilayer perceptron", tiny=_SAMPLED)
MODELS.add("ngcf", "ngcf:NGCF", "A neural network on the user-item graph", tiny=_SAMPLED)
MODELS.add("lightgcn", "lightgcn:LightGCN", "Embeddings smoothed over the user-item graph", tiny=_SAMPLED)

_BRIEF = {"epochs": 3, "batch_size": 16}
_DST = _BRIEF | {"attention": 4, "width": 8, "critic_widths": (8, 4)}
_PAIRWISE = _BRIEF | {"rank": 4}
for _name, _summary, _variant in (
    ("dst-gan", "DST-AttentiveGAN as published, which ranks", {}),
    ("dst-gan-denoise", "DST-AttentiveGAN on the rated cells, which predicts ratings", {"mode": "denoise"}),
    ("dst-gan-weights", "DST-AttentiveGAN with a defense's weights as its confidence", {"confidence": "weights"}),
    ("dst-gan-no-confidence", "Ablation: dst-gan without the confidence", {"confidence": "none"}),
    ("dst-gan-no-critic", "Ablation: dst-gan without the critic", {"critic": False}),
    (
        "self-attentive-gan",
        "A GAN with self-attention in both networks",
        {"confidence": "none", "critic_attention": True},
    ),
):
    MODELS.add(_name, "dst_gan:DSTGAN", _summary, tiny=_DST, **_variant)
MODELS.add("cfgan", "cfgan:CFGAN", "A GAN on whole purchase vectors", tiny=_BRIEF | {"width": 8, "critic_width": 4})
MODELS.add("ganmf", "ganmf:GANMF", "Factorization against an autoencoder", tiny=_BRIEF | {"rank": 4, "code": 8})
MODELS.add("hard-bpr", "hard_bpr:HardBPR", "Pairwise ranking factorization against hard negatives", tiny=_PAIRWISE)
MODELS.add("aacf", "aacf:AACF", "hard-bpr, then a game over virtual items", tiny=_PAIRWISE | {"rounds": 2})
MODELS.add(
    "wganrs",
    "wganrs:WGANRS",
    "hard-bpr with synthetic ratings from a Wasserstein GAN",
    tiny=_PAIRWISE | {"iterations": 5, "samples": 500},
)
MODELS.add("user-knn", "knn:UserKNN", "The ratings of the most similar users", tiny={"k": 5})
MODELS.add("item-knn", "knn:ItemKNN", "The user's own ratings of the most similar items", tiny={"k": 5})
