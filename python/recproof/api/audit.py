"""The audit, as users call it."""

import numbers
from collections.abc import Sequence
from typing import Any

from recproof.api.saved import publish
from recproof.data import load
from recproof.errors import InputError
from recproof.experiments.audit import Audit
from recproof.experiments.audit_detection import Detection
from recproof.experiments.audit_methods import choose_methods
from recproof.experiments.audit_tables import failures
from recproof.experiments.ladder import Breakdown, Ladder
from recproof.experiments.options import RunOptions
from recproof.experiments.results import Result
from recproof.experiments.saved_fakes import AuditThatSavesFakes
from recproof.experiments.targets import Band
from recproof.experiments.trial import Protocol
from recproof.protocols import Intent
from recproof.report import audit_answers


def audit(
    ratings: Any,
    models: Any = None,
    attacks: Any = None,
    sizes: float | Sequence[float] = (0.01, 0.03, 0.05),
    defenses: Any = None,
    targets: int | str | Sequence[str | int] = 5,
    seeds: int = 5,
    *,
    seed: int = 0,
    cost: bool | None = None,
    cost_share: float | None = None,
    cost_by: Breakdown | None = None,
    fail_above: float | None = None,
    detectors: Any = None,
    protocols: str | Sequence[str] = "new",
    removal: bool = True,
    intent: Intent | None = None,
    mixed: bool = False,
    split: bool = False,
    band: Band = "all",
    joint: bool = True,
    fixed_length: bool = False,
    k: int = 10,
    save_fakes: bool = False,
    **run: Any,
) -> Result:
    """Measure how far each attack moves target items in each model's top k, behind each defense.

    The default audit also tries the defense "evidence" and finds the cost to break. Once `attacks` are named, it runs
    only what is asked for.

    Args:
        ratings: `Ratings`, or anything that `load` takes.
        models, attacks, defenses: lists of names, `"name(setting=value)"`, `"package.module:factory"` or objects; a
            dict gives them labels. By default, SVD meets the standard attacks and the two controls.
        sizes: the numbers of fake accounts, as shares of the real users.
        targets: how many items to draw for each seed, or their ids.
        seeds, seed: the number of repeats, each with its own split, targets and fakes, and the first one's seed.
        cost: whether to find the fewest fakes that break each model, in `tables["cost"]`, "crossings" and "ladder".
        cost_share: the share of real users that a target must reach, or lose in a nuke; by default 0.1.
        cost_by: also give the cost for each band of "popularity", or for each "target".
        fail_above: `tables["failures"]` lists the rows of the summary whose lift is above this, behind the `defenses`
            that are named, or else undefended.
        detectors: written like the models. Their measures are in `tables["detection"]`.
        protocols: how a detector that needs labels gets them: from a "new" campaign's predecessor, from four fifths of
            the "known" campaign, or from other families of attack than the "unknown" one.
        removal: whether to train each model again without the users whom each detector flags.
        intent: "push" or "nuke" for all attacks; by default each keeps its own, which is "push" unless set.
        mixed, split: set these on all attacks: two rating levels on the targets, and one target for each fake.
        band: where in popularity the targets of a push are drawn: "head", "middle", "tail", or evenly from "all".
        joint: whether each fake rates all targets, or each target is attacked in a run of its own.
        fixed_length: give every fake the mean profile length, instead of lengths drawn from the real ones.
        k: the length of the recommendation list.
        save_fakes: write each campaign's poisoned ratings and labels under `out`; `tables["fakes"]` says where.
        run: `out`, a folder that keeps finished cells and gets the saved result; `force`; `jobs` or a Dask
            `scheduler`; `device`; `progress`.
    """
    protocol = Protocol(k=k, band=band, joint=joint, fixed_length=fixed_length)
    ladder = _ladder(cost, attacks is None, {"share": cost_share, "by": cost_by})
    if fail_above is not None and not (isinstance(fail_above, numbers.Real) and 0 <= fail_above < 1):
        raise InputError(f"fail_above is a lift in hit rate, from 0 to below 1 (0.05 for 5%), not {fail_above!r}")
    with RunOptions(**run) as options:
        ratings = load(ratings)
        changes = {name: value for name, value in {"intent": intent, "mixed": mixed, "split": split}.items() if value}
        methods = choose_methods(ratings, models, attacks, defenses, changes, options.room)
        if detectors is None and ((protocols != "new" and list(protocols) != ["new"]) or not removal):
            raise InputError("protocols and removal apply to detectors, and none was named")
        detection = None if detectors is None else Detection(ratings, detectors, protocols, removal, options.room)
        kind = AuditThatSavesFakes if save_fakes else Audit
        result = kind(ratings, methods, sizes, targets, seed, seeds, protocol, detection, ladder).run(options)
        if fail_above is not None:
            counted = ["none"] if defenses is None else list(methods.defenses)
            result.manifest["fail_above"] = {"lift": float(fail_above), "defenses": counted}
            result.tables["failures"] = failures(result, fail_above, counted)
        return publish(result, options)


def answers(result: Result) -> dict[str, str]:
    """An audit's three questions, and in words the answers to those that it measured."""
    if result.manifest["experiment"] != "audit":
        raise InputError(f"answers come from an audit, and this is a result of {result.manifest['experiment']}")
    return {answer.question: answer.text for answer in audit_answers.answers(result)}


def _ladder(cost: bool | None, by_default: bool, settings: dict[str, Any]) -> Ladder | None:
    given = {name: value for name, value in settings.items() if value is not None}
    if cost is None:
        cost = by_default or bool(given)
    if given and not cost:
        raise InputError("cost_share and cost_by apply to the cost to break, which is turned off")
    return Ladder(**given) if cost else None
