"""Add an attack, and compare it with a control: python examples/own_attack.py [RATINGS]"""

import sys

import numpy as np
import scipy.sparse as sp

import recproof as rp


class SinkRivals(rp.Attack):
    """Give the bottom rating to the best-rated items, which hold the places that the targets want."""

    spread: float = 0.2  # Annotated attributes are settings. This one keeps the fakes distinct.

    def _fit(self, train):  # The hooks see 1..5, whatever the data's scale.
        self.merit = np.bincount(train.matrix.indices, train.matrix.data - 3, train.shape[1]) / (train.item_counts + 10)

    def _generate(self, targets, lengths, rng):  # A row per fake, with that many ratings. The base class adds targets.
        merit = self.merit + self.spread * rng.standard_normal((len(lengths), len(self.merit)))
        merit[:, targets] = -np.inf
        places = (-merit).argsort(axis=1).argsort(axis=1)
        return sp.csr_array((places < lengths[:, None]).astype(np.float32))


data = sys.argv[1] if len(sys.argv) > 1 else "demo"
result = rp.audit(data, "svd", {"sink": SinkRivals(), "copy": "copy"}, 0.03, defenses=["none", "evidence"], seeds=3)
print(result.summary(["attack", "defense"], ["clean_hit_rate", "hit_rate", "rmse"]).round(3).to_string())
