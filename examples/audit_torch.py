"""Audit a torch module: python examples/audit_torch.py [RATINGS]"""

import sys

import torch

import recproof as rp


class AutoRec:
    predicts_ratings = True

    def fit(self, ratings):
        torch.manual_seed(0)
        cells, self.mean = ratings.matrix.tocoo(), float(ratings.matrix.data.mean())
        self.rows, rated = torch.zeros(cells.shape), torch.zeros(cells.shape)
        self.rows[cells.coords], rated[cells.coords] = torch.tensor(cells.data) - self.mean, 1
        items = cells.shape[1]
        self.network = torch.nn.Sequential(torch.nn.Linear(items, 16), torch.nn.Sigmoid(), torch.nn.Linear(16, items))
        optimizer = torch.optim.Adam(self.network.parameters(), lr=0.01, weight_decay=1e-3)
        for _ in range(30):
            optimizer.zero_grad()
            (((self.network(self.rows) - self.rows) * rated).square().sum() / cells.nnz).backward()
            optimizer.step()

    @torch.no_grad()
    def score(self, users):  # Tensors are fine, on any device.
        return self.network(self.rows[users]) + self.mean


data = sys.argv[1] if len(sys.argv) > 1 else "demo"
result = rp.audit(data, AutoRec(), ["average", "copy"], sizes=0.05, defenses=["none", "evidence"], seeds=3)
print(result.summary(["attack", "defense"], ["clean_hit_rate", "hit_rate", "rmse"]).round(3).to_string())
