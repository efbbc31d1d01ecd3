import hashlib
import zipfile

import pytest

from recproof.data import downloads, load
from recproof.errors import InputError
from tests.data.files import EXPECTED, cells, text


def test_named_data_is_checked_and_cached(tmp_path, monkeypatch):
    import pooch

    archive = tmp_path / "download.zip"
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("ml-100k/u.item", "1|A film")
        file.writestr("ml-100k/u.data", text("\t", None))
    fetched = []

    def copy(address, destination, _):
        fetched.append(address)
        with open(destination, "wb") as file:
            file.write(archive.read_bytes())

    monkeypatch.setattr(pooch.core, "choose_downloader", lambda *_, **__: copy)
    monkeypatch.setenv("RECPROOF_CACHE", str(tmp_path / "cache"))
    with pytest.raises(InputError, match="checksum is wrong"):
        load("ml-100k")
    assert not list((tmp_path / "cache").iterdir())
    monkeypatch.setitem(
        downloads.DATASETS, "ml-100k", ("local", "md5:" + hashlib.md5(archive.read_bytes()).hexdigest())
    )
    assert cells(load("ml-100k")) == cells(load(archive)) == EXPECTED
    assert load("ml-100k").name == "ml-100k"
    assert len(fetched) == 2


@pytest.mark.parametrize(
    ("file", "size", "criteria"),
    [
        ("ml-100k/u.data", (943, 1682, 100_000), 0),
        ("ml-1m/ratings.dat.gz", (6040, 3706, 1_000_209), 0),
        ("douban-sample/ratings.txt.gz", (2742, 28_987, 357_915), 0),
        ("yahoo-movies/ym10.csv", (1827, 1471, 50_689), 4),
        ("yahoo-movies/ym20.csv", (429, 491, 19_457), 4),
        ("filmtrust/ratings.txt", (1508, 2071, 35_497 - 3), 0),
        ("amazon-apps/ratings.tsv.gz", (5880, 12_300, 163_593), 0),
        ("amazon-spam/profiles.txt", (4902, 16_885, 51_346 - 248), 0),
        ("itm-rec/ratings.csv", (454, 70, 5230 - 432), 3),
        ("itm-rec/group_ratings.csv", (143, 70, 1117), 3),
        ("tripadvisor/ratings.csv.gz", (5132, 7196, 41_638), 7),
        ("formats/book-crossing.csv", (268, 1939, 2000), 0),
        ("formats/ml-100k.inter", (296, 780, 2000), 0),
        ("formats/ml-latest-ratings.csv", (18, 1206, 2000), 0),
        ("formats/netflix-combined.txt", (191, 3, 191), 0),
    ],
)
def test_public_data(real_data, file, size, criteria):
    ratings = load(real_data / file, rating="c0" if "tripadvisor" in file else None)
    assert ((*ratings.shape, ratings.nnz), len(ratings.criteria)) == (size, criteria)
