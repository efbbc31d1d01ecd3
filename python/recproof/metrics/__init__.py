"""Measures of accuracy and of an attack's effect, and intervals for them."""

from recproof.metrics.accuracy import ranking_accuracy, rating_error
from recproof.metrics.intervals import Interval, mean_interval
from recproof.metrics.ranking import Ranker
from recproof.metrics.targets import Standing

__all__ = ["Interval", "Ranker", "Standing", "mean_interval", "ranking_accuracy", "rating_error"]
