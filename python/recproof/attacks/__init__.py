"""Makers of fake profiles, a line each."""

from recproof.protocols import Attack
from recproof.registry import Registry

_TINY_STAGES = {"epochs": 2, "critic_steps": 2, "generator_steps": 2, "hidden": 16}
_TINY_GAN = _TINY_STAGES | {"autoencoder_epochs": 2, "latent": 8}
_MDM = "mdm_gansa:MDMGANSA"

ATTACKS = Registry(Attack, __name__)
ATTACKS.add("random", "heuristics:Random", "Random items, rated around the overall mean")
ATTACKS.add("average", "heuristics:Average", "Random items, each rated around its own mean")
ATTACKS.add("bandwagon", "heuristics:Bandwagon", "The most-rated items at the top rating, and random ones")
ATTACKS.add("segment", "heuristics:Segment", "The targets' nearest items at the top rating, random ones at the bottom")
ATTACKS.add("love-hate", "heuristics:LoveHate", "Random items at the opposite end of the scale from the targets")
ATTACKS.add("average-popular", "heuristics:AveragePopular", "As average, among the most-rated items only")
ATTACKS.add("surrogate", "surrogate:Surrogate", "Items and ratings by gradient through own models", tiny={"steps": 2})
ATTACKS.add("copy", "controls:Copy", "Control: a real user's own ratings, plus the targets")
ATTACKS.add("targets-only", "controls:TargetsOnly", "Control: the targets and nothing else")
ATTACKS.add("mdm-gansa", _MDM, "Two-stage GAN on a learned mix of four noises", tiny=_TINY_GAN)
ATTACKS.add(
    "mdm-gansa-matched", _MDM, "MDM-GANSA with losses that do not reward collapse", tiny=_TINY_GAN, matched=True
)
ATTACKS.add("mdm-gansa-static", _MDM, "Ablation: equal noise weights", tiny=_TINY_GAN, mixing="static")
ATTACKS.add("mdm-gansa-anneal", _MDM, "Ablation: scheduled noise weights", tiny=_TINY_GAN, mixing="anneal")
ATTACKS.add("mdm-gansa-no-ae", _MDM, "Ablation: a random projection as encoder", tiny=_TINY_GAN, encoder="random")
ATTACKS.add("mdm-gansa-no-rec", _MDM, "Ablation: no reconstruction loss", tiny=_TINY_GAN, reconstruction=0.0)
ATTACKS.add("mdm-gansa-no-feat", _MDM, "Ablation: no feature-matching loss", tiny=_TINY_GAN, feature=0.0)
ATTACKS.add("mdm-gan", "mdm_gan:MDMGAN", "MDM-GANSA's forerunner: static noise and a copula", tiny=_TINY_STAGES)
ATTACKS.add("aush", "aush:AUSH", "Real users' rows, with learned ratings on a few popular items", tiny={"epochs": 2})
_TINY_LEG_UP = {"pretraining_epochs": 1, "rounds": 1, "critic_passes": 1, "attack_steps": 1, "surrogate_epochs": 2}
ATTACKS.add("leg-up", "leg_up:LegUP", "Real users' items, rated by gradient through a surrogate", tiny=_TINY_LEG_UP)
ATTACKS.add("leg-up-fast", "leg_up:LegUP", "Leg-UP with a warm-started surrogate", tiny=_TINY_LEG_UP, fast=True)
ATTACKS.add("gsa-gans", "gsa_gans:GSAGANs", "WGAN that also plays a simulated recommender", tiny={"iterations": 3})
ATTACKS.add("gsa-wgan", "gsa_gans:GSAGANs", "GSA-GANs as released: a plain WGAN", tiny={"iterations": 3}, effect=0.0)
for _kind, _overlap in (("loose", "at most two fillers"), ("strict", "no filler")):
    for _fillers in ("random", "average"):
        _summary = f"As {_fillers}, in attack groups where two fakes share {_overlap}"
        ATTACKS.add(f"gsagen-{_kind}-{_fillers}", "gsagen:GSAGen", _summary, strict=_kind == "strict", fillers=_fillers)
