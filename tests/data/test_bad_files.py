import gzip

import numpy as np
import pytest

from recproof.cli import run
from recproof.data import load
from recproof.errors import InputError
from tests.data.files import HEADER, ROWS, STARS, archive, workbook

WIDE = "".join(f"u{n},{n % 5 + 1},,3,{n % 3 + 1}\n" for n in range(9))
PLOT = "user,item,rating,plot\n" + "".join(f"u{n},x,{n % 5 + 1},{n * 2 % 5 + 1}\n" for n in range(10))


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
        ("".join(f"{n},{n % 6},{n % 7}\n" for n in range(30)), {}, "column1 looks like row numbers"),
        ("".join(f"{n},u{n % 3},{n % 7},4\n" for n in range(30)), {"rating": "column4"}, "looks like row numbers"),
        ("881250949,1,2,3\n881250949,2,4,5\n891717742,2,3,1\n", {}, "column1 looks like times; set user="),
        ("1700000000000,a,2\n1700000000001,b,4\n", {}, "column1 looks like times"),
        ("2024-01-31,1,2,3\n2024-01-31,2,4,5\n", {}, "column1 looks like times"),
        ("user,title,rating,note\na,Up,4,\nb,Up,3,good\nc,Rocky, 2,4,\n", {}, "row 4: it has more cells"),
        ("a,Up,4,\n" * 600 + "c,Rocky, 2,4,\n", {}, "row 601: it has more cells"),
        (
            "".join(f"u{n % 4},{n},3{',5' * (n > 5)}\n" for n in range(20)),
            {},
            "column4 looks like the ratings' decimals",
        ),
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
        (STARS + "1.23457E+12,x,3\n1.23457E+12,y,4\n", {}, "row 12: 'user' holds '1.23457E.12', a long number"),
        (workbook(s=[HEADER, (1234567890123450000, "x", 1), (1234567890123450000, "y", 2)]), {}, "row 2: .* rounded"),
        (STARS + "v,#N/A,3\nw,#N/A,4\n", {}, "row 12: 'item' holds '#N/A', a spreadsheet's error"),
        (STARS + "Average,all,3.41\n,,\n", {}, "row 12: 'Average' seems to start a row of totals"),
        ("user,item\na,x\nuser,item\nb,y\n", {}, "row 3: the header is repeated"),
        ('"user" "item"\n"1" 5 7\n"2" 5 3\n', {}, "row 2: it has more cells"),
        (PLOT + "v,x,3,#DIV/0!\n", {}, "row 12: 'plot' holds '#DIV/0!'.*criteria="),
        (PLOT + "v,x,3,44\n", {}, "row 12: the plot 44 is far.*criteria="),
        (workbook(january=[HEADER, *ROWS], february=[HEADER, ROWS[0]]), {}, "'january', 'february' could each be"),
        (archive(ratings=STARS, ratings_2=STARS), {}, "holds ratings.csv, ratings_2.csv; unpack"),
        (archive(r=STARS).replace(b"\x03\x14\0\0\0", b"\x03\x14\0\x01\0"), {}, "has a password"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", {}, "row 1: it is not UTF-8 .* or xlsx"),
        (gzip.compress(b"a,x,3\n" * 9000, 0).replace(b"a,x,3\n", b"a,x,4\n", 1), {}, "CRC check failed"),
        ('{"user": [1, 2], "item": [3, 4]}', {}, "an object for each row"),
        (",,\n;\n", {}, "it is empty"),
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
def test_bad_files_get_one_line_with_the_file_and_the_cause(read, tmp_path, capsys, content, options, message):
    with pytest.raises(InputError, match=rf"\A\S*ratings\.csv.*{message}.*\Z") as raised:
        read(content, **options)
    flags = [f"--{name}={v if isinstance(v, str) else ','.join(map(str, v))}" for name, v in options.items()]
    assert run(["denoise", str(tmp_path / "ratings.csv"), *flags]) == 2
    assert capsys.readouterr() == ("", f"recproof: error: {raised.value}\n")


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


def test_look_alikes_of_damage_are_ids(read):
    ratings = read("user,item,rating\n1e+05,12E45,1\n1e+05,9.78E+12,2\ntotal,12E45,3\ntotal,item,4\n")
    assert (ratings.users.tolist(), ratings.items.tolist()) == (["1e+05", "total"], ["12E45", "9.78E+12", "item"])
