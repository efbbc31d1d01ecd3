"""The audit, as users call it."""

from collections.abc import Sequence
from typing import Any

from recproof.api.saved import publish
from recproof.data import load
from recproof.errors import InputError
from recproof.experiments.audit import Audit
from recproof.experiments.audit_detection import Detection
from recproof.experiments.audit_methods import choose_methods
from recproof.experiments.options import RunOptions
from recproof.experiments.results import Result
from recproof.experiments.saved_fakes import AuditThatSavesFakes
from recproof.experiments.targets import Band
from recproof.experiments.trial import Protocol
from recproof.protocols import Intent


def audit(
    ratings: Any,
    models: Any = None,
    attacks: Any = None,
    sizes: float | Sequence[float] = (0.01, 0.03, 0.05),
    defenses: Any = "none",
    targets: int | str | Sequence[str | int] = 5,
    seeds: int = 5,
    *,
    seed: int = 0,
    detectors: Any = None,
    protocols: str | Sequence[str] = "new",
    removal: bool = True,
    intent: Intent | None = None,
    band: Band = "all",
    joint: bool = True,
    fixed_length: bool = False,
    k: int = 10,
    save_fakes: bool = False,
    **run: Any,
) -> Result:
    """Measure how far each attack moves target items in each model's top k, behind each defense.

    Args:
        ratings: `Ratings`, or anything that `load` takes.
        models, attacks, defenses: lists of names, `"name(setting=value)"`, `"package.module:factory"` or objects; a
            dict gives them labels. By default, SVD meets the standard attacks and the two controls.
        sizes: the numbers of fake accounts, as shares of the real users.
        targets: how many items to draw for each seed, or their ids.
        seeds, seed: the number of repeats, each with its own split, targets and fakes, and the first one's seed.
        detectors: written like the models. Their measures are in `tables["detection"]`.
        protocols: how a detector that needs labels gets them: from a "new" campaign's predecessor, from four fifths of
            the "known" campaign, or from other families of attack than the "unknown" one.
        removal: whether to train each model again without the users whom each detector flags.
        intent: "push" or "nuke" for all attacks; by default each keeps its own, which is "push" unless set.
        band: where in popularity the targets of a push are drawn: "head", "middle", "tail", or evenly from "all".
        joint: whether each fake rates all targets, or each target is attacked in a run of its own.
        fixed_length: give every fake the mean profile length, instead of lengths drawn from the real ones.
        k: the length of the recommendation list.
        save_fakes: write each campaign's poisoned ratings and labels under `out`; `tables["fakes"]` says where.
        run: `out`, a folder that keeps finished cells and gets the saved result; `force`; `jobs` or a Dask
            `scheduler`; `device`; `progress`.
    """
    protocol = Protocol(k=k, band=band, joint=joint, fixed_length=fixed_length)
    with RunOptions(**run) as options:
        ratings = load(ratings)
        methods = choose_methods(ratings, models, attacks, defenses, intent, options.room)
        if detectors is None and ((protocols != "new" and list(protocols) != ["new"]) or not removal):
            raise InputError("protocols and removal apply to detectors, and none was named")
        detection = None if detectors is None else Detection(ratings, detectors, protocols, removal, options.room)
        kind = AuditThatSavesFakes if save_fakes else Audit
        return publish(kind(ratings, methods, sizes, targets, seed, seeds, protocol, detection).run(options), options)
