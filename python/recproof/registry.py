"""Methods by name. A registry imports a method's module only when that method is asked for."""

from __future__ import annotations

import ast
import importlib
import re
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple, TypeVar

from recproof.errors import InputError
from recproof.foreign import adapt, import_factory
from recproof.protocols import Method
from recproof.settings import RUN_FIELDS

M = TypeVar("M", bound=Method)


class Entry(NamedTuple):
    path: str
    summary: str
    settings: dict[str, Any]
    tiny: dict[str, Any]


class Registry(Generic[M]):
    """The methods of one protocol that live in `package`; the command line, the docs and the tests read it."""

    def __init__(self, protocol: type[M], package: str) -> None:
        self.protocol, self.package = protocol, package
        self.kind = protocol.__name__.lower()
        self.entries: dict[str, Entry] = {}

    def add(self, name: str, path: str, summary: str, *, tiny: dict[str, Any] | None = None, **settings: Any) -> None:
        """Register the class at `path` ("module:Class" within the package).

        `settings` make the name a variant of its class; `tiny` settings make it fit a 30 x 20 matrix in an instant.
        """
        self.entries[name] = Entry(f"{self.package}.{path}", summary, settings, tiny or {})

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def create(self, name: str, /, **settings: Any) -> M:
        if name not in self.entries:
            raise InputError(f"unknown {self.kind} {name!r}; choose from {', '.join(self)}, or give module:factory")
        entry = self.entries[name]
        module, attribute = entry.path.split(":")
        return getattr(importlib.import_module(module), attribute)(**entry.settings | settings)

    def tiny(self, name: str, /, **settings: Any) -> M:
        return self.create(name, **self.entries[name].tiny | settings)

    def resolve(self, spec: Any) -> M:
        """A method from a name, `name(setting=value)`, `package.module:factory`, or an object with its calls."""
        if isinstance(spec, str):
            name, settings = _parse(spec)
            if ":" not in name and (key := next((key for key in RUN_FIELDS if key in settings), None)):
                raise InputError(f"{spec}: the run chooses the {key} of every method; set it with {key}= (--{key})")
            spec = import_factory(name, settings) if ":" in name else self.create(name, **settings)
        return adapt(spec, self.protocol)

    def label(self, method: M) -> str:
        """How results name a method: its registered name, with the settings that differ from that name's."""
        kind = type(method)
        names = [name for name, entry in self.entries.items() if entry.path == f"{kind.__module__}:{kind.__name__}"]
        if not names:
            return getattr(method, "label", None) or (repr(method) if method.settings() else kind.__name__)
        changes = {}
        for name in names:
            defaults = self.create(name).settings()
            changes[name] = [f"{key}={value!r}" for key, value in method.settings().items() if value != defaults[key]]
        name = min(names, key=lambda name: len(changes[name]))
        return f"{name}({', '.join(changes[name])})" if changes[name] else name

    def resolve_all(self, specs: Any) -> dict[str, M]:
        """Methods by label, from one spec, a list of them, or a dict that gives the labels."""
        if isinstance(specs, dict):
            methods = {str(label): self.resolve(spec) for label, spec in specs.items()}
        else:
            methods = {}
            for spec in specs if isinstance(specs, list | tuple) else [specs]:
                method = self.resolve(spec)
                label = spec if isinstance(spec, str) and ":" in spec else self.label(method)
                if label in methods:
                    raise InputError(f"two {self.kind}s are called {label}; to name them, pass a dict")
                methods[label] = method
        if not methods:
            raise InputError(f"name at least one {self.kind}")
        return methods


def _parse(spec: str) -> tuple[str, dict[str, Any]]:
    """The name and the settings in `name(a=1, b=word)`, whose values are Python literals or bare words."""
    name, bracket, rest = (part.strip() for part in spec.partition("("))
    if not bracket:
        return name, {}
    try:
        quoted = re.sub(r"=\s*(?!True\b|False\b|None\b)([A-Za-z][\w-]*)", r"='\1'", rest)
        call = ast.parse(f"f({quoted}", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError
        return name, {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError):
        raise InputError(f"cannot read the settings in {spec!r}; write them as name(setting=value, ...)") from None
