"""python -m bench.speed ratings.dat [PART[:NAME,...] ...], from the root of a clone

Measures these parts, or all, into bench/speed/results.csv, and writes the tables and the chart in docs/ from that file.
"""

import argparse
import sys
from pathlib import Path

from bench.speed import pages, parts
from bench.speed.rows import Inputs


def main(arguments=None):
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", nargs="?", help="MovieLens 1M; without it, only the pages are written")
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts.PARTS)}")
    parser.add_argument("--tiny", metavar="DIR", type=Path, help="try it on tiny inputs, and write here")
    options = parser.parse_args(arguments)
    stored, chosen = options.tiny / parts.STORED.name if options.tiny else parts.STORED, []
    for spec in options.parts or (parts.PARTS if options.data else []):
        part, _, names = spec.partition(":")
        known = parts.contents(part)[0] if part in parts.PARTS else parser.error(f"no part is called {part}")
        chosen += [(part, name) for name in (names.split(",") if names else known)]
        if unknown := [name for own, name in chosen if own == part and name not in known]:
            parser.error(f"{part} has no {unknown[0]}; choose from {', '.join(known)}")
    inputs, missing = Inputs(options.data, bool(options.tiny)), set()
    stored.parent.mkdir(parents=True, exist_ok=True)
    for part, name in chosen:
        try:
            rows = list(parts.contents(part)[1](inputs, name))
        except ModuleNotFoundError as error:
            missing.add(error.name)
            continue
        parts.store(stored, part, name, rows)
        print(f"{part}:{name}", *(pages.ratio(row) for row in rows[:6] if "other" in row), flush=True)
    pages.write(parts.read(stored), options.tiny or pages.DOCS)
    return f"some rows were not measured again: install {', '.join(sorted(missing))}" if missing else None


if __name__ == "__main__":
    sys.exit(main())
