import importlib

import pytest

from bench.speed import commands, pages, parts
from bench.speed.__main__ import main
from bench.speed.methods import REGISTRIES
from bench.speed.plain_ops import without_kernels
from bench.speed.primitives import CONFIGURATIONS
from bench.speed.rows import Duel, Inputs, near
from recproof.bench import PRIMITIVES
from recproof.cli import COMMANDS

STORED = parts.read()
# The slow tests run every name. These cover each kind of baseline that needs no other library.
QUICK = {
    "models": ["popularity", "ease", "neumf", "lightgcn", "dst-gan-denoise", "dst-gan-weights"],
    "attacks": ["average", "segment", "copy", "gsagen-loose-random", "gsagen-strict-average", "leg-up"],
    "detectors": ["pca", "pop-sad", "rating-features", "fap", "fraudar"],
    "defenses": ["hide-rare", "confidence", "majority", "yera-toledo"],
}


def stored(part):
    return STORED[STORED["part"] == part]


@pytest.mark.parametrize("part", REGISTRIES)
def test_every_method_has_a_row(part):
    duels = importlib.import_module(f"bench.speed.{part}").DUELS
    assert {entry.path.split(":")[1] for entry in REGISTRIES[part].entries.values()} == set(duels)
    assert set(stored(part)["name"]) == set(REGISTRIES[part])


def test_every_command_has_a_row():
    assert set(commands.LINES) == set(stored("commands")["name"]) == {"--help", *COMMANDS}


def test_every_primitive_has_a_row_in_every_configuration():
    found = stored("primitives").groupby("name")["primitive"].agg(set).to_dict()
    assert found == {name: set(PRIMITIVES) for name in CONFIGURATIONS}


def test_the_pages_show_the_stored_rows():
    assert (pages.DOCS / pages.TABLES).read_text() == pages.tables(STORED)
    assert pages.headlines(STORED) in (pages.DOCS / pages.MANUAL).read_text()


@pytest.mark.parametrize(
    ("part", "name"),
    [
        pytest.param(part, name, marks=[] if name in QUICK.get(part, ()) else pytest.mark.slow)
        for part in parts.PARTS
        for name in parts.contents(part)[0]
    ],
)
def test_both_sides_run_and_agree(part, name):
    try:
        rows = list(parts.contents(part)[1](Inputs("demo", tiny=True), name))
    except ModuleNotFoundError as error:
        if error.name not in ("cornac", "implicit", "lenskit"):
            raise
        pytest.skip(f"needs {error.name}")
    assert rows
    assert all(row["ms"] > 0 for row in rows)


def test_a_part_replaces_only_its_own_rows(tmp_path):
    main(["demo", "attacks:average,random", "--tiny", str(tmp_path)])
    before = parts.read(tmp_path / "results.csv")
    main(["demo", "detectors:fap", "attacks:random", "--tiny", str(tmp_path)])
    after = parts.read(tmp_path / "results.csv")
    assert after["name"].tolist() == ["random", "average", "fap"]
    assert after["ms"][1] == before["ms"][1]
    assert "`fap`" in (tmp_path / pages.TABLES).read_text()
    assert "fap" in (tmp_path / pages.CHART).read_text()


@pytest.mark.parametrize("wrong", [[1, 2.1], [1, float("nan")], [1]])
def test_a_wrong_result_is_never_timed(wrong):
    with pytest.raises(AssertionError):
        Duel("", lambda: [1, 2], {"peer": lambda: wrong}, near).run(0)


def test_a_method_is_not_its_own_baseline():
    with pytest.raises(AssertionError, match="calls no primitive"):
        without_kernels(lambda: None)["plain torch, dense"]()
