from typing import Literal

import numpy as np
import pytest

from recproof.errors import InputError
from recproof.settings import Settings


class Example(Settings):
    count: int = 1
    rate: float = 0.5
    widths: tuple[int, ...] = (4,)
    mode: Literal["a", "b"] | None = None
    flag: bool = False

    def __post_init__(self):
        self.require(self.count > 0, "count must be positive")


def test_equal_settings_print_alike():
    example = Example(count=np.int64(2), rate=1, widths=[3, 2], mode="b")
    assert repr(example) == "Example(count=2, rate=1.0, widths=(3, 2), mode='b', flag=False)"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cuont": 2}, "no setting 'cuont'; it has count, rate"),
        ({"count": 1.5}, "count must be int"),
        ({"count": True}, "count must be int"),
        ({"rate": float("nan")}, "rate must be float"),
        ({"widths": (1, "2")}, "widths must be"),
        ({"mode": "c"}, "mode must be"),
        ({"flag": "false"}, "flag must be bool"),
        ({"count": 0}, "Example: count must be positive"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Example(**settings)


def test_a_subclass_may_keep_its_own_constructor():
    class Plain(Example):
        def __init__(self, width):
            self.width = width

    assert (Plain(3).width, Plain(3).count) == (3, 1)
