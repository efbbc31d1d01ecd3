import numpy as np
import pandas as pd

from recproof.report import charts
from recproof.report.tables import MISSING, layout

FRAME = pd.DataFrame({"x": [2, 1, 1, 2], "y": [0.2, 0.1, 0.5, np.nan], "kind": ["_a", "_a", "b", "b"]})
FRAME = FRAME.assign(y_low=FRAME["y"] - 0.05, y_high=FRAME["y"] + 0.05)


def test_a_series_keeps_its_color_across_panels():
    figure = charts.lines(FRAME.assign(part=[0, 0, 1, 1]), "x", "y", "kind", panel="part")
    (first,), (second,) = (axes.lines for axes in figure.axes)
    assert first.get_xydata().tolist() == [[1, 0.1], [2, 0.2]]
    assert (first.get_color(), second.get_color()) == charts.COLORS[:2]
    assert [text.get_text().strip() for text in figure.legends[0].texts] == ["_a", "b"]


def test_bars_stand_side_by_side_over_their_category():
    (axes,) = charts.bars(FRAME.dropna(), "x", "y", "kind", reference=("chance", 0.3)).axes
    np.testing.assert_allclose(
        [(b.get_center()[0], b.get_height()) for b in axes.patches], [(-0.2, 0.2), (0.8, 0.1), (1.2, 0.5)]
    )


def test_a_table_folds_intervals_into_their_values():
    table = layout(FRAME)
    assert (table.titles, table.numeric) == (["x", "y", "kind"], [True, True, False])
    assert table.rows[0] == [("2", ""), ("0.200", "[0.150, 0.250]"), ("_a", "")]
    assert table.rows[3][1] == (MISSING, "")
