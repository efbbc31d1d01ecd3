"""Defenses, a file and a line each."""

from recproof.protocols import Defense
from recproof.registry import Registry

DEFENSES = Registry(Defense, __name__)
DEFENSES.add("none", "none:NoDefense", "Trusts every rating")
DEFENSES.add("evidence", "evidence:Evidence", "Finds fake accounts by fused evidence, and takes their weight")
DEFENSES.add("pca-remove", "pca_remove:PCARemove", "Drops the tenth of the accounts that PCA suspects most")
DEFENSES.add("hide-rare", "hide_rare:HideRare", "Control: never recommends a rarely rated item")
DEFENSES.add("confidence", "confidence:Confidence", "Learns the noise and corrects each rating", tiny={"rounds": 2})
DEFENSES.add(
    "confidence-weights",
    "confidence:Confidence",
    "Weights ratings by that confidence",
    tiny={"rounds": 2},
    use="weights",
)
DEFENSES.add("residual", "residual:Residual", "Weights ratings by their distance from user and item biases")
DEFENSES.add("majority", "majority:Majority", "Weights ratings by the DST-AttentiveGAN paper's confidence")
DEFENSES.add("omahony", "omahony:OMahony", "Drops ratings far from their neighbors' prediction", tiny={"folds": 3})
DEFENSES.add("yera-toledo", "yera_toledo:YeraToledo", "Corrects ratings that contradict their user and their item")
DEFENSES.add("robust-mf", "robust_mf:RobustMF", "Weights ratings as a Huber-loss factor model does", tiny={"sweeps": 2})
DEFENSES.add("dst-gan", "dst_gan:DSTGANDenoiser", "Replaces ratings by the GAN's reconstruction", tiny={"epochs": 1})
DEFENSES.add(
    "dst-gan-learned",
    "dst_gan:DSTGANDenoiser",
    "The same GAN, reading the learned confidence",
    tiny={"epochs": 1},
    confidence="learned",
)
