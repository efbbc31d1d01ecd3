import numpy as np
import pytest
from scipy import sparse

from recproof.cli import run
from recproof.data import limits, load, loading
from recproof.errors import InputError
from tests.data.files import text


def test_too_many_users_are_refused():
    with pytest.raises(InputError, match=r"2,147,483,648 users, .* the limit is 2,147,483,647"):
        load(sparse.coo_array(([1], ([0], [0])), shape=(2**31, 2)))


def test_a_file_is_refused_by_its_size_before_it_is_read(tmp_path, monkeypatch, capsys):
    (tmp_path / "huge.csv").write_text("1,2,3\n" * 1000 + "1000,2000,3\n" * 100_000 + "a row that would raise,,,,\n")
    monkeypatch.setattr(limits, "free_memory", lambda: 10**6)
    assert run(["scan", str(tmp_path / "huge.csv")]) == 2
    assert "huge.csv: it has about 100,000 rows, which need" in capsys.readouterr().err


def test_running_out_of_memory_is_one_line(read, monkeypatch):
    monkeypatch.setattr(loading, "gather", lambda *_: np.empty(2**60, np.uint8))
    with pytest.raises(InputError, match=r"ratings\.csv: it does not fit in memory"):
        read(text())
