import gzip
import json
import os
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest

from recproof.data import Scale, load, read_columns
from tests.data.files import EXPECTED, HEADER, ROWS, archive, cells, text, workbook


@pytest.mark.parametrize("header", [HEADER, None])
@pytest.mark.parametrize("separator", [",", "\t", ";", "|", " ", "::", ", ", " | ", "   ", " \t "])
def test_separators(read, separator, header):
    ratings = read(text(separator, header))
    assert cells(ratings) == EXPECTED
    assert ratings.users.tolist() == ["007", "1000", "2000", "7", "NA"]
    assert (ratings.scale, ratings.matrix.dtype) == (Scale(-1, 4.5, 0.5), np.float32)


FORMS = {
    "bom": lambda header: "\ufeff" + text(header=header),
    "joined, each with a bom": lambda header: text(header=header).replace("\n7,b", "\n\ufeff7,b"),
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


def test_a_rating_that_only_late_records_have_is_found(read):
    assert cells(read('{"user": 1, "item": 1}\n' * 25_000 + '{"user": 1, "item": 2, "stars": 3}')) == {("1", "2"): 3}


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


def test_a_first_row_is_not_lost_for_looking_like_a_comment_or_a_header(read, tmp_path):
    assert read("#1,x,3\n#2,x,4\n").nnz == read("user,book,3\nb,x,4\n").nnz == read("ann,x\nbob,song\n").nnz == 2
    (tmp_path / "labels").write_text("a spam\nb ham\nc spam\n")
    assert read_columns(tmp_path / "labels", "user", "label")[0].tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    "content",
    [
        "item,user,rating\n" + text(header=None, rows=[(i, u, r) for u, i, r in ROWS], end=",\n"),
        "# " + text(" "),
    ],
    ids=["only the rows end in a separator", "commented header"],
)
def test_the_first_row_is_understood(read, content):
    assert cells(read(content)) == EXPECTED


@pytest.mark.parametrize("rule", ["|---|---|", "| :--- | ---: |", "|:-:|:-:|"])
def test_the_rule_of_a_markdown_table_is_no_row(read, rule):
    assert cells(read(f"| user | item |\n{rule}\n| a | x |\n| b | y |\n")) == {("a", "x"): 1, ("b", "y"): 1}


def test_ids_that_look_like_times_are_ids_beside_a_time_or_once_named(read):
    assert cells(read("881250949,x,3,881250950\n")) == {("881250949", "x"): 3}
    assert cells(read("881250949,x,3\n", user="column1")) == {("881250949", "x"): 3}


@pytest.mark.parametrize("nothing", ["", "NA"])
def test_a_first_row_without_a_rating_is_no_header(read, nothing):
    assert read(f"ann,x,{nothing}\nbob,x,4\ncy,y,2\n").notes[-1] == "rows without a rating skipped: 1"


def test_the_sheet_or_member_with_the_ratings_is_found(read):
    films = [("item", "title")] + [(n, "A film") for n in range(20)]
    ratings = read(workbook(about=[["Notes"]] * 30, films=films, mine=[HEADER, *ROWS]))
    assert (cells(ratings), ratings.notes[-1]) == (EXPECTED, "sheet 'mine' of 3")
    assert cells(read(workbook(about=[["Notes"]] * 30, mine=ROWS))) == EXPECTED
    assert read(archive(movies="1,A film", ratings=text())).notes[-1] == "member ratings.csv of 2"


def test_a_pipe_and_standard_input(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[gzip.compress(text().encode())], daemon=True).start()
    assert cells(load(tmp_path / "pipe")) == EXPECTED
    (output, entrance), before = os.pipe(), os.dup(0)
    os.write(entrance, text().encode())
    os.close(entrance)
    os.dup2(output, 0)
    try:
        assert cells(load("-")) == EXPECTED
    finally:
        os.dup2(before, 0)
        os.close(before)
        os.close(output)


def test_long_ids_beside_line_breaks_and_gaps(read):
    content = 'user,item,rating,review\na long user id,b,1,"two\nlines"\n,,,\nc, another long id ,2,\n'
    assert cells(read(content)) == {("a long user id", "b"): 1, ("c", "another long id"): 2}
