"""A pytest plugin for `make sanitize`: the modules built in build/sanitize stand in for the installed ones."""

import importlib.util
import sys
from pathlib import Path

_BUILT = list((Path(__file__).parents[1] / "build" / "sanitize").rglob("_*.so"))
assert _BUILT, "run `make sanitize`"
assert "recproof.ops" not in sys.modules, "the installed modules are already in use"

for _path in _BUILT:
    _spec = importlib.util.spec_from_file_location(f"recproof.ops.{_path.name.partition('.')[0]}", _path)
    sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[_spec.name])
