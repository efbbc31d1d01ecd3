"""Detectors of fake accounts, a file and a line each."""

from recproof.protocols import Detector
from recproof.registry import Registry

DETECTORS = Registry(Detector, __name__)
DETECTORS.add("evidence", "fusion:Fusion", "Signs of a campaign and of odd profiles, fused; no labels")
DETECTORS.add("signals", "fusion:Fusion", "Those signs of a campaign alone; no labels", profiles=False)
DETECTORS.add(
    "forest", "forest:Forest", "A forest on those signals and a user's habits; needs labels", tiny={"trees": 3}
)
DETECTORS.add("pca", "pca:PCA", "Users who load least on the principal components; no labels")
DETECTORS.add("pop-sad", "pop_sad:PopSAD", "A tree on the popularity of each user's items; needs labels")
DETECTORS.add(
    "codetector",
    "codetector:CoDetector",
    "A tree on factors of ratings and of shared items; needs labels",
    tiny={"epochs": 5, "min_overlap": 1, "shift": 1},
)
DETECTORS.add("rating-features", "rating_features:RatingFeatures", "A tree on five classic features; needs labels")
DETECTORS.add("fap", "fap:FAP", "Spreads suspicion through the ratings; needs some known fakes")
DETECTORS.add("fraudar", "fraudar:Fraudar", "The densest blocks of top ratings; no labels")
