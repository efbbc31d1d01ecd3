"""Each detector's CPU time for one fit, with a twentieth of the users labeled: python bench/detectors.py DATA..."""

import argparse
import time

import numpy as np
import pandas as pd

from recproof.data import demo, load
from recproof.detectors import DETECTORS
from recproof.protocols import Detector


def seconds(detector: Detector, source: object) -> float:
    ratings = load(source)
    rows = np.arange(ratings.shape[0])
    labels = np.where(rows % 20 == 0, rows % 100 == 0, np.nan)
    start = time.process_time()
    detector.fit(ratings, labels).flags()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    for name in DETECTORS:  # Imports are not timed.
        seconds(DETECTORS.tiny(name), demo(200, 100))
    files = {path: load(path) for path in parser.parse_args().data}
    times = {path: {name: seconds(DETECTORS.create(name), data) for name in DETECTORS} for path, data in files.items()}
    print(pd.DataFrame(times).to_string(float_format="%.2f"))


if __name__ == "__main__":
    main()
