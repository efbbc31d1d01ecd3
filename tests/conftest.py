import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real ratings, which cannot be redistributed with the project."""
    folder = os.environ.get("RECPROOF_TEST_DATA")
    if not folder:
        pytest.skip("set RECPROOF_TEST_DATA to a folder of real ratings")
    return Path(folder)
