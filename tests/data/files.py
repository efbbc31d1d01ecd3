"""One small table, and ways to write it."""

import io
import zipfile

import openpyxl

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
STARS = "user,item,rating\n" + "".join(f"u{n},x,{n % 5 + 1}\n" for n in range(10))


def text(separator=",", header=HEADER, rows=ROWS, end="\n"):
    return "".join(separator.join(row) + end for row in [*([header] if header else []), *rows])


def cells(ratings):
    return {(user, item): rating for user, item, rating, *_ in ratings.to_frame().itertuples(index=False)}


def workbook(**sheets):
    """The bytes of an xlsx file with these rows in each sheet."""
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def archive(**members):
    """The bytes of a zip with each text as a CSV file of that name."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as zipped:
        for name, content in members.items():
            zipped.writestr(f"{name}.csv", content)
    return file.getvalue()
