"""MC-GSA's scenarios: which of a file's rating columns the attacker and the recommender work from."""

from typing import Literal, NamedTuple, get_args

from recproof.data import Ratings
from recproof.data.criteria import criteria_mean, criterion_ratings, filled_criteria
from recproof.errors import InputError
from recproof.models.aggregation_function import AggregationFunction
from recproof.protocols import Defense, Model

Scenario = Literal["S1", "S2", "S3"]
SCENARIOS: tuple[Scenario, ...] = get_args(Scenario)


class View(NamedTuple):
    """A scenario's pass: the ratings that get the fakes, the model that is fitted to them, and its defense."""

    ratings: Ratings
    model: Model
    on_criteria_mean: bool = False
    defense: Defense = Defense()

    def basis(self, ratings: Ratings) -> Ratings:
        """What targets are chosen on and users are clustered by, given this view's ratings with or without fakes."""
        standard = ratings.standard
        return standard.with_values(criteria_mean(standard)) if self.on_criteria_mean else standard


def views(ratings: Ratings, scenario: Scenario, model: Model) -> list[View]:
    """S1 is the overall rating. S2 is each criterion by itself, and its metrics are the mean over them.

    S3, which the paper names but does not define, is ours: targets and clusters come from the mean of the criteria,
    and scores from the aggregation function.
    """
    if scenario == "S1":
        return [View(ratings, model)]
    filled = filled_criteria(ratings)
    if not filled:
        raise InputError(f"it needs criteria, and {ratings.name} has none; use S1 alone")
    if scenario == "S2":
        return [View(criterion_ratings(ratings, name), model) for name in filled]
    return [View(ratings, AggregationFunction(model=model), on_criteria_mean=True)]
