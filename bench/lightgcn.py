"""LightGCN with RecBole's settings, under ranking_reference.py's protocol: python -m bench.lightgcn RATINGS

It says in which epoch the test NDCG@10 first reaches RecBole's level, and what it is when training stops.
"""

import argparse

from bench.ranking_reference import protocol
from recproof.data import load
from recproof.models.lightgcn import LightGCN

GOAL = 0.237
# RecBole weighs the batch's unsquared norms by 1e-4, which pulls about as hard as this penalty on their squares.
REFERENCE = {"layers": 1, "rate": 1e-3, "penalty": 1e-6, "batch_size": 4096, "most_steps": None, "init_std": 0.02}
REFERENCE |= {"betas": (0.9, 0.999), "averaging": 0.0, "epochs": 500, "patience": 10}


def main():
    class Watched(LightGCN):
        def _epoch(self):
            loss = super()._epoch()
            if not reached and parts.accuracy(self)["ndcg"] >= GOAL:
                reached.append(len(self.history) + 1)
                print(f"the reference settings reach {GOAL} in epoch {reached[0]}", flush=True)
            return loss

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ratings")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    parts, reached = protocol(load(options.ratings), 0), []
    model = Watched(**REFERENCE, device=options.device).fit_validated(parts.train, parts.validation)
    print(f"their best epoch on validation is {model.best_epoch}:", parts.accuracy(model))


if __name__ == "__main__":
    main()
