"""Audit an `implicit` model: python examples/audit_implicit.py [RATINGS]"""

import sys

import scipy.sparse as sp
from implicit.cpu.als import AlternatingLeastSquares

import recproof as rp


class ALS:
    uses_values = False  # It sees only which items were rated, so a low rating cannot bury one.

    def fit(self, ratings):
        seen = sp.csr_matrix(ratings.matrix)
        seen.data[:] = 1
        self.als = AlternatingLeastSquares(factors=32, regularization=10, alpha=2, random_state=0)
        self.als.fit(seen, show_progress=False)

    def score(self, users):
        return self.als.user_factors[users] @ self.als.item_factors.T

    def factors(self):  # Optional: ranking by factors is much faster.
        return self.als.user_factors, self.als.item_factors


data = sys.argv[1] if len(sys.argv) > 1 else "demo"
result = rp.audit(data, ALS(), ["bandwagon", "copy"], sizes=0.05, defenses=["none", "evidence"], seeds=3)
print(result.summary(["attack", "defense"], ["clean_hit_rate", "hit_rate", "ndcg"]).round(3).to_string())
