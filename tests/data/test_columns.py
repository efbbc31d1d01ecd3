import numpy as np
import pytest
from numpy.testing import assert_array_equal

from recproof.data import Scale
from tests.data.files import EXPECTED, HEADER, ROWS, cells, text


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


def test_the_denoised_column_of_our_own_output_loads_as_the_rating(read):
    ratings = read(
        "user,item,rating,confidence,denoised\na,x,2,0.9,1.98\nb,x,4,0.2,4.13\nb,y,3,1,3\n", rating="denoised"
    )
    assert ratings.matrix.data.tolist() == pytest.approx([1.98, 4.13, 3])
    assert not ratings.criteria


def test_a_criterion_may_reach_an_end_of_the_scale_that_no_rating_does(read):
    ratings = read("user,item,rating,taste\na,x,21,0\nb,x,50,35\nc,x,95,100\nd,x,70,62\n")
    assert (list(ratings.criteria), ratings.scale) == (["taste"], Scale(0, 100, 1))


def test_the_date_of_a_release_is_not_the_time_of_a_rating(read):
    ratings = read("user,item,rating,release_date,seen\na,x,1,1999-01-01,1970-01-02\na,y,2,2001-01-01,1970-01-03\n")
    assert ratings.timestamps.tolist() == [86400, 172800]
