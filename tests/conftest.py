import os
from collections import Counter
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real ratings, which cannot be redistributed with the project."""
    folder = os.environ.get("RECPROOF_TEST_DATA")
    if not folder:
        pytest.skip("set RECPROOF_TEST_DATA to a folder of real ratings")
    return Path(folder)


@pytest.fixture(autouse=True)
def _terminal_width(monkeypatch):
    """The commands wrap their sentences to it."""
    monkeypatch.setenv("COLUMNS", "120")


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip, where pytest would print one for each test."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{reason} ({count} tests)")
