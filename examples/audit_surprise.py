"""Audit a Surprise model: python examples/audit_surprise.py [RATINGS]"""

import sys

import numpy as np
import surprise

import recproof as rp


class SurpriseSVD:
    def fit(self, ratings):
        cells, reader = ratings.matrix.tocoo(), surprise.Reader(rating_scale=(ratings.scale.low, ratings.scale.high))
        rows = zip(cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), [None] * cells.nnz, strict=True)
        train = surprise.Dataset(reader).construct_trainset(list(rows))
        svd = surprise.SVD(n_factors=20, random_state=0).fit(train)
        # Surprise numbers users and items in its own order, and leaves out those with no rating.
        self.users, self.items = np.zeros((cells.shape[0], 22)), np.zeros((cells.shape[1], 22))
        self.users[[*map(train.to_raw_uid, train.all_users())], :-1] = np.column_stack([svd.pu, svd.bu])
        self.items[[*map(train.to_raw_iid, train.all_items())]] = np.column_stack([svd.qi, 0 * svd.bi, svd.bi])
        self.users[:, -1], self.items[:, -2] = 1, 1  # Each bias meets a 1.
        self.items[:, -1] += train.global_mean

    def score(self, users):
        return self.users[users] @ self.items.T

    def predict(self, users, items):  # Optional: it adds RMSE and the shift in the targets' ratings.
        return (self.users[users] * self.items[items]).sum(axis=1)


data = sys.argv[1] if len(sys.argv) > 1 else "demo"
result = rp.audit(data, SurpriseSVD(), ["average", "copy"], sizes=0.05, defenses=["none", "evidence"], seeds=3)
print(result.summary(["attack", "defense"], ["clean_hit_rate", "hit_rate", "rmse"]).round(3).to_string())
