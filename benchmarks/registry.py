"""Finding what the files of a package declare, so that a new one needs no other edit."""

import importlib
import pkgutil
from collections.abc import Mapping
from typing import Any


def collect(package: str, name: str) -> dict[str, Any]:
    """The union of the dicts called `name` in the modules of `package`."""
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    found = (getattr(importlib.import_module(module.name), name, {}) for module in modules)
    return {key: value for entries in found for key, value in entries.items()}


def pick(known: Mapping[str, Any], name: str) -> Any:
    if name not in known:
        raise ValueError(f"Expected one of {', '.join(known)}, got {name!r}")
    return known[name]
