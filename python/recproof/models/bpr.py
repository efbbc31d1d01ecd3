"""Bayesian personalized ranking with matrix factorization (Rendle and others, 2009)."""

from recproof.models.sampled import SampledModel


class BPR(SampledModel):
    """Scores p_u . q_i, with `rank` factors."""

    rate: float = 0.05
    penalty: float = 0.02
