import gzip
import hashlib
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from recproof.data import Scale, demo, downloads, load, read_columns
from recproof.errors import InputError

ROWS = [
    ("007", "b", "4.5"),
    ("7", "a", "0"),
    ("NA", "b", "-1"),
    ("1000", "Zoë", "3"),
    ("2000", "a", "2.5"),
    ("7", "b", "1"),
]
EXPECTED = {(user, item): float(rating) for user, item, rating in ROWS}
HEADER = ("user", "item", "rating")


def text(separator=",", header=HEADER, rows=ROWS, end="\n"):
    return "".join(separator.join(row) + end for row in [*([header] if header else []), *rows])


def cells(ratings):
    return {(user, item): rating for user, item, rating, *_ in ratings.to_frame().itertuples(index=False)}


@pytest.fixture
def read(tmp_path):
    def read(content, name="ratings.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("header", [HEADER, None])
@pytest.mark.parametrize("separator", [",", "\t", ";", "|", " ", "::", ", ", " | ", "   ", " \t "])
def test_separators(read, separator, header):
    ratings = read(text(separator, header))
    assert cells(ratings) == EXPECTED
    assert ratings.users.tolist() == ["007", "1000", "2000", "7", "NA"]
    assert (ratings.scale, ratings.matrix.dtype) == (Scale(-1, 4.5, 0.5), np.float32)


FORMS = {
    "bom": lambda header: "\ufeff" + text(header=header),
    "crlf": lambda header: text(header=header, end="\r\n"),
    "cr": lambda header: text(header=header, end="\r"),
    "mixed endings": lambda header: text(header=header).replace("\n", "\r\n", 2),
    "blank rows": lambda header: "\n" + text(header=header, end="\n\n,,\n  \n"),
    "no last newline": lambda header: text(header=header).strip(),
    "title": lambda header: "My ratings, as of today\n\n" + text(header=header),
    "padded title": lambda header: "Export 2024,,\n,,\n" + text(header=header),
    "title with spaces": lambda header: "User ratings\n" + text(" ", header),
    "comment": lambda header: "# made by hand, 3, 4\n" + text(header=header),
    "padded cells": lambda header: text("  ,  ", header, end=" \n"),
    "quotes": lambda header: '"' + text('","', header, end='"\n"')[:-1],
    "trailing separator": lambda header: text(header=header, end=",\n"),
    "leading separator": lambda header: "," + text(header=header, end="\n,")[:-1],
    "decimal commas": lambda header: text(";", header).replace(".", ","),
    "decimal commas and spaces": lambda header: text(" ", header).replace(".", ","),
    "quoted decimal commas": lambda header: text(header=header).replace("4.5", '"4,5"'),
    "gzip": lambda header: gzip.compress(text(header=header).encode()),
    "reversed rows": lambda header: text(header=header, rows=ROWS[::-1]),
}


@pytest.mark.parametrize("header", [HEADER, None])
@pytest.mark.parametrize("form", FORMS)
def test_forms_of_text(read, form, header):
    assert read(FORMS[form](header)).digest == read(text()).digest


@pytest.mark.parametrize(
    "header",
    [
        ("userId", "movieId", "rating"),
        ("User-ID", "ISBN", "Book-Rating"),
        ("user_id:token", "item_id:token", "rating:float"),
        ("reviewerID", "asin", "overall"),
        ("CUSTOMER ID", "PRODUCT ID", "STARS"),
        ("uid", "iid", "score"),
    ],
)
def test_usual_names_in_any_order(read, header):
    assert cells(read(text(header=header[::-1], rows=[row[::-1] for row in ROWS]))) == EXPECTED


def test_other_containers(read, tmp_path):
    import duckdb

    frame = pd.DataFrame(ROWS, columns=HEADER).astype({"rating": float})
    frame.to_excel(tmp_path / "r.xlsx", index=False, startrow=2, startcol=1)
    duckdb.from_df(frame.astype({"user": object, "item": object})).write_parquet(str(tmp_path / "r.parquet"))
    with zipfile.ZipFile(tmp_path / "r.zip", "w") as archive:
        archive.writestr("README.txt", "about")
        archive.writestr("folder/mine.csv", text())
    for name in ("r.xlsx", "r.parquet", "r.zip"):
        assert cells(load(tmp_path / name)) == EXPECTED
    assert cells(read("\n".join(map(json.dumps, frame.to_dict("records"))), "r.jsonl")) == EXPECTED
    assert cells(read(frame.to_json(orient="records"), "r.json")) == EXPECTED


def test_netflix_blocks(read):
    ratings = read("1:\n30,3,2005-09-06\n4,5,2005-05-13\n20:\n3:\n30,1,1970-01-02\n")
    assert cells(ratings) == {("30", "1"): 3, ("4", "1"): 5, ("30", "3"): 1}
    assert ratings.timestamps[1] == 86400
    assert "skipped" not in ratings.describe()


def test_ratings_remember_their_file(read, tmp_path):
    assert read(text()).subset(2, 2).source == (tmp_path / "ratings.csv").resolve()
    assert load(pd.DataFrame(ROWS)).source is None


def test_a_file_name_is_not_a_pattern(read):
    read("a,b,1\n", "r1.csv")
    assert cells(read(text(), "r[1]*'.csv")) == EXPECTED


def test_reviews_with_separators_and_line_breaks_in_quotes(read):
    rows = [(*row, '"Good; very, very\n""good"" | so I say"') for row in ROWS]
    assert cells(read(text(header=(*HEADER, "review"), rows=rows))) == EXPECTED


def test_what_lies_beyond_the_sample_is_still_read(read):
    head = "user,item,rating,plot\n" + "".join(f"{n},i,{n % 5 + 1},\n" for n in range(2000))
    ratings = read(head + '"a long id, quoted",007,"2,5",1\n0,7,3,5\n')
    assert cells(ratings)["a long id, quoted", "007"] == 2.5
    assert (ratings.shape, np.nansum(ratings.criteria["plot"])) == ((2001, 3), 6)


def test_agrees_with_a_dictionary_on_random_files(read):
    rng = np.random.default_rng(0)
    for _ in range(8):
        ids = ["".join(rng.choice(list("01aé-."), rng.integers(1, 12))) for _ in range(9)]
        rows = [(*rng.choice(ids, 2), str(rng.integers(11)), str(rng.integers(3))) for _ in range(60)]
        ratings = read(text("\t", (*HEADER, "timestamp"), rows))
        assert cells(ratings) == {(u, i): int(r) for u, i, r, _ in sorted(rows, key=lambda row: row[3])}
        assert f"repeats merged: {60 - ratings.nnz}" in ratings.describe()
        assert ratings.matrix.has_canonical_format


@pytest.mark.parametrize(("rule", "kept"), [("latest", 2), ("last", 3), ("first", 1)])
def test_repeats(read, rule, kept):
    content = (
        "user,item,rating,date,plot\na,x,1,2020-01-05,1\na,x,2,2020-11-01 10:00:00,2\nb,x,5,2020-01-01,5\na,x,3,,3\n"
    )
    ratings = read(content, duplicates=rule)
    assert ratings.matrix.data.tolist() == ratings.criteria["plot"].tolist() == [kept, 5]


@pytest.mark.parametrize(
    "dates",
    [
        ("01.02.2020", "31.01.2020"),
        ("1 Feb 2020", "31 Jan 2020"),
        ("2020-01-31T23:00:00-05:00", "2020-02-01T01:00:00Z"),
    ],
)
def test_dates_that_have_one_reading(read, dates):
    assert read("user,item,rating,date\na,x,1,{}\na,x,2,{}\n".format(*dates)).matrix.data.tolist() == [1]


def test_a_first_row_is_not_lost_for_looking_like_a_comment_or_a_header(read, tmp_path):
    assert read("#1,x,3\n#2,x,4\n").nnz == read("user,book,3\nb,x,4\n").nnz == read("ann,x\nbob,song\n").nnz == 2
    (tmp_path / "labels").write_text("a spam\nb ham\nc spam\n")
    assert read_columns(tmp_path / "labels", "user", "label")[0].tolist() == ["a", "b", "c"]


def test_an_empty_rating_skips_its_row_and_an_empty_criterion_only_itself(read):
    ratings = read("user,item,rating,plot,cast\na,x,5,,4\ngone,w,,1,1\nb,x,1,2,NA\nb,y,NA,,\nb,z,3,3,1\n")
    assert ratings.describe() == (
        "ratings.csv: 2 users, 2 items, 3 ratings, 1 to 5 by 1; criteria plot, cast; "
        "user=user, item=item, rating=rating; rows without a rating skipped: 2"
    )
    assert_array_equal(list(ratings.criteria.values()), [[np.nan, 2, 3], [4, np.nan, 1]])


def test_times_counters_and_flags_are_no_criteria(read):
    header = ("", *HEADER, "helpful_votes", "replies", "bought", "month", "timestamp", "story")
    rows = [
        (
            str(n + 1),
            f"u{n}",
            "x",
            f"{n + 1}",
            f"{5 - n}",
            f"{n * 9}",
            f"{n % 2}",
            f"{n + 1}",
            f"{n + 1}",
            f"{n % 3 + 1}",
        )
        for n in range(5)
    ]
    assert list(read(text(header=header, rows=rows)).criteria) == ["story"]
    assert list(read(text(header=header, rows=rows), criteria=["MONTH"]).criteria) == ["month"]
    assert not read(text(header=header, rows=rows), criteria=[]).criteria
    assert not read("user,item,rating,price\na,x,1,2.99\nb,x,2,4.5\nc,x,5,1.25\n").criteria


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("a,x\nb,y\n", {}),
        ("user,item\na,x\nb,y\n", {}),
        ("a x 881250949\nb y 881250950\n", {}),
        (",user,item,timestamp\n0,a,x,1\n1,b,y,2\n", {}),
        ("user,item,plays\na,x,3\nb,y,900\n", {"rating": "none"}),
    ],
)
def test_implicit_feedback(read, content, options):
    ratings = read(content, **options)
    assert ratings.scale.implicit
    assert cells(ratings) == {("a", "x"): 1, ("b", "y"): 1}


def test_named_columns_and_a_declared_scale(read):
    assert cells(read(text(header=("who", "what", "liking")), user="who", item="what", rating="liking")) == EXPECTED
    assert cells(read(text(header=None, rows=[row[::-1] for row in ROWS]), user="column3", item="column2")) == EXPECTED
    assert read("a,x,2\nb,x,3\n", scale=(0, 10)).scale == Scale(0, 10, 1)


STARS = "user,item,rating\n" + "".join(f"u{n},x,{n % 5 + 1}\n" for n in range(10))
WIDE = "".join(f"u{n},{n % 5 + 1},,3,{n % 3 + 1}\n" for n in range(9))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (STARS + "\n\nv,x,five\n", {}, "row 14: 'rating' holds 'five'"),
        (STARS + "v,x,inf\n", {}, "row 12: 'rating' holds 'inf'"),
        (STARS + "v,x,1e99\n", {}, "row 12: 'rating' holds '1e99'"),
        (STARS + 'v,x,"1,000"\n', {}, "row 12: 'rating' holds '1,000'"),
        (STARS + "v,x,660\n", {}, "row 12: the rating 660 is far"),
        (STARS, {"scale": (1, 4)}, "row 6: the rating 5 is outside"),
        (STARS + "v,x,3,5\n", {}, "row 12: it has more cells"),
        (STARS + "v,x,3,5,1,1\n", {}, "row 12: it has more cells"),
        (STARS + ",x,3\n", {}, "row 12: the user is empty"),
        (STARS + 'v,"x,3\nw,y,2\n', {}, "row 12: a quote is left open"),
        (STARS + 'v,"x,3\nw,y",2\n', {}, "row 12: .*quote left open"),
        (STARS + "u1,x,3\n", {"duplicates": "error"}, "row 12: user 'u1' rates item 'x' again"),
        (STARS, {"rating": "stars"}, "no column is named 'stars'; the columns are 'user', 'item', 'rating'"),
        (STARS, {"user": "item", "item": "item"}, "two purposes"),
        ("a,x,five\nb,x,4\nc,y,3\n", {}, "five"),
        ("user,item,rating,date\na,x,1,01/02/2020\na,x,2,02/01/2020\n", {}, "row 2: cannot read this time"),
        ("user,item,rating,plot\na,x,1,good\n", {"criteria": ["plot"]}, "row 2: 'plot' holds 'good'"),
        ("user,item,plays\na,x,3\n", {}, "'user', 'item', 'plays'; set rating="),
        ("user,item,verdict\na,x,like\n", {}, "set rating="),
        ("a,x,3\nb,x,40\nc,x,170\nd,x,300\n", {}, "like a count"),
        ("".join(f"{n},u{n % 3},{n % 7 + 1},4\n" for n in range(30)), {}, "new id"),
        ("who,what,rating\na,x,3\n", {}, "set user="),
        ("user,movie_id,book_id,rating\na,x,y,3\n", {}, "'movie_id' and 'book_id' could each be the item"),
        ("user,Alien,Brazil,Casablanca,Dune\n" + WIDE, {}, "wide sheet"),
        ("user,1,2,3,4\n" + WIDE, {}, "wide sheet"),
        (",10,20,30,40\n" + WIDE, {}, "wide sheet"),
        ("user,item1,item2\na,1,5\nb,2,3\n", {}, "wide sheet"),
        (WIDE, {}, "wide sheet"),
        ("".join(f"{n % 2},{n % 3},{n % 5},{n % 4}\n" for n in range(20)), {}, "wide sheet"),
        ("1,2,3,4,5," * 4 + "1\n", {}, "wide sheet"),
        ("".join(f"{n % 5},{n % 7},{n}\n" for n in range(30)), {}, "like a count"),
        ("user,item,value\na,x,881250949\n", {}, "like a count or a time"),
        (STARS + "v\tx\t3\n", {}, "row 12: .* another separator"),
        ("%%MatrixMarket matrix coordinate real general\n9 9 1\n1 1 5\n", {}, "mmread"),
        ("a,x\n", {"scale": (1, 5)}, "no rating column"),
        ("", {}, "it is empty"),
        (" \n\n", {}, "it is empty"),
        ("user,item,rating\n", {}, "no ratings"),
        ("one\ntwo\n", {}, "found no item"),
        (STARS.encode("utf-16"), {}, "not UTF-8"),
        (STARS.encode() + b"Zo\xeb,x,3\n", {}, "row 12: it is not UTF-8"),
        (b"a,x,3\n" * 9000 + b"Zo\xeb,x,3\n", {}, "row 9001: it is not UTF-8"),
        (gzip.compress(STARS.encode())[:-20], {}, "ended before"),
        (b"PK\x03\x04 broken", {}, "not a zip"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_files_get_one_line_with_the_file_and_the_cause(read, content, options, message):
    with pytest.raises(InputError, match=rf"\A\S*ratings\.csv.*{message}.*\Z"):
        read(content, **options)


def test_missing_files_and_wrong_arguments(tmp_path):
    for source, options, message in [
        (tmp_path / "none.csv", {}, "No such file"),
        (tmp_path, {}, "folder"),
        (np.eye(3), {}, "cannot read a numpy.ndarray"),
        ("demo", {"duplicates": "sum"}, "duplicates must be"),
        ("demo", {"scale": (5, 1)}, "scale must be"),
        ("demo", {"user": "u"}, "name columns"),
    ]:
        with pytest.raises(InputError, match=message):
            load(source, **options)


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_frames(kind):
    frame = pd.DataFrame(ROWS, columns=HEADER, index=[5, 5, 3, 2, 1, 0]).astype(kind)
    before = frame.copy()
    assert (
        cells(load(frame))
        == cells(load(frame.set_index(["user", "item"])))
        == cells(load(pd.DataFrame(ROWS)))
        == EXPECTED
    )
    pd.testing.assert_frame_equal(frame, before)


def test_typed_frames():
    frame = pd.DataFrame(
        {
            "user": [1.0, 2.0, 1.0, np.nan],
            "item": [2**62 + 1, "x", 2**62 + 1, None],
            "rating": pd.array([1, 0, 4, None], dtype="Int64"),
            "time": pd.to_datetime(["2021-01-01", "2020-01-01", "2020-06-01", None], utc=True),
        }
    )
    assert cells(load(frame)) == {("1", str(2**62 + 1)): 1, ("2", "x"): 0}


def test_a_frame_round_trip():
    ratings = demo(40, 10, 300, criteria=2)
    assert load(ratings.to_frame().sample(frac=1, random_state=0)).digest == ratings.digest


@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.csr_matrix, sparse.csc_array])
def test_matrices_keep_their_order_and_stored_zeros(kind):
    matrix = kind(([0, 3, 5], ([10, 2, 2], [0, 3, 1])), shape=(12, 4))
    ratings = load(matrix)
    assert cells(ratings) == {("10", "0"): 0, ("02", "3"): 3, ("02", "1"): 5}
    assert_array_equal(ratings.matrix.toarray(), matrix.toarray())


def test_matrices_are_never_summed_and_hold_no_nan():
    assert load(sparse.coo_array(([2, 3, 1], ([0, 0, 1], [0, 0, 0])))).matrix.data.tolist() == [3, 1]
    with pytest.raises(InputError, match=r"matrix\[0, 1\]: nan"):
        load(sparse.csr_array([[1, np.nan]]))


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
    "content", ["g 007\nh NA\n", "GroupID,UserID\r\ng,007\r\n\r\nh,NA\r\n", "member;team;age\n007;g;3\nNA;h;4"]
)
def test_membership_files(tmp_path, content):
    (tmp_path / "groups").write_text(content)
    assert [column.tolist() for column in read_columns(tmp_path / "groups", "group", "user")[:2]] == [
        ["g", "h"],
        ["007", "NA"],
    ]


@pytest.mark.parametrize(
    ("content", "message"), [("a,1\n,0\n", "row 2: the user is empty"), ("a,1,2\n", "expected the columns")]
)
def test_bad_label_files(tmp_path, content, message):
    (tmp_path / "labels").write_text(content)
    with pytest.raises(InputError, match=message):
        read_columns(tmp_path / "labels", "user", "label")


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


def test_the_denoised_column_of_our_own_output_loads_as_the_rating(read):
    ratings = read(
        "user,item,rating,confidence,denoised\na,x,2,0.9,1.98\nb,x,4,0.2,4.13\nb,y,3,1,3\n", rating="denoised"
    )
    assert ratings.matrix.data.tolist() == pytest.approx([1.98, 4.13, 3])
    assert not ratings.criteria
