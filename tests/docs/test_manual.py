"""The manual's Python and its commands run, and its links lead somewhere.

Every method gets its tiny settings, every command one seed, and every data file that a page names is
a small synthetic one.
"""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from recproof import cli
from recproof.data import demo, loading
from recproof.registry import Registry

ROOT = Path(__file__).parents[2]
PAGES = {str(path.relative_to(ROOT)): path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}
RATINGS = demo(150, 160, 6000, criteria=2)


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


def commands(page):
    """The arguments of each `recproof` line, with the page's shell variables filled in."""
    variables = {}
    for block in blocks(page, "console|sh"):
        for line in block.replace("\\\n", " ").splitlines():
            line = re.sub(r"\$(\w+)", lambda match: variables.get(match[1], ""), line).removeprefix("$ ")
            if assigned := re.fullmatch(r'(\w+)="(.*)"', line):
                variables[assigned[1]] = assigned[2]
            elif line.startswith("recproof "):
                yield shlex.split(line, comments=True)[1:]


def is_long(arguments):
    return arguments[0] in ("reproduce", "bench") or (arguments[0] == "audit" and "ratings.csv" not in arguments)


COMMANDS = {shlex.join(arguments): arguments for page in sorted(PAGES) for arguments in commands(page)}


@pytest.fixture
def desk(tmp_path, monkeypatch):
    create = Registry.create

    def tiny(registry, name, /, **settings):
        return create(registry, name, **settings | registry.entries[name].tiny)

    monkeypatch.setattr(Registry, "create", tiny)
    monkeypatch.setattr(loading, "download", lambda name: tmp_path / "ratings.csv")
    monkeypatch.chdir(tmp_path)
    RATINGS.to_frame().to_csv("ratings.csv", index=False)
    members = pd.DataFrame({"group": [*"aabbb"], "user": RATINGS.users[:5]})
    for name in ("groups.csv", "teams.csv"):
        members.to_csv(name, index=False)
    pd.DataFrame({"user": RATINGS.users, "label": [1, 0, 0] * 50}).to_csv("labels.csv", index=False)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in sorted(PAGES) if blocks(page, "python")])
def test_a_pages_python_runs_from_top_to_bottom(page, desk):
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), names)
    assert len(names) > 2


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_has_only_options_that_exist(line, capsys):
    assert cli.run([*COMMANDS[line], "--help"]) == 0
    assert capsys.readouterr().out.startswith("Usage: recproof")


@pytest.mark.parametrize(
    "line",
    [
        pytest.param(line, marks=[pytest.mark.slow] * is_long(arguments))
        for line, arguments in COMMANDS.items()
        if not {"--scheduler", "cuda", "bench"} & set(arguments)  # These need a cluster, a GPU or a quiet machine.
    ],
)
def test_a_command_runs(line, desk, capsys):
    arguments = COMMANDS[line] + ["--seeds", "1"] * (COMMANDS[line][0] in ("audit", "reproduce"))
    for data in arguments[1:3]:
        if re.fullmatch(r"[\w-]+\.\w+", data) and not (desk / data).exists():
            (desk / data).hardlink_to("ratings.csv")
    assert cli.run(arguments) in ((0, 1) if "--fail-above" in arguments else (0,)), capsys.readouterr().err
    assert capsys.readouterr().out
    assert "--out" not in arguments or (desk / arguments[arguments.index("--out") + 1]).exists()


def anchors(text):
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", PAGES[page], flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = (ROOT / page).parent / file if file else ROOT / page
        assert path.exists(), file
        assert not anchor or anchor in anchors(path.read_text()), f"{file}#{anchor}"


def test_the_manual_links_every_example():
    assert all(f"examples/{path.name})" in "".join(PAGES.values()) for path in ROOT.glob("examples/*.py"))
