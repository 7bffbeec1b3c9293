"""Spell new times as a file spells its own."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

_TOKEN = re.compile(r"\d+|[A-Za-z]+|[^\dA-Za-z]+")
_CODES = ("%Y", "%m", "%d", "%H", "%M", "%S", "%y", "%I", "%p", "%b", "%B", "%a", "%A", "%j")
_EXAMPLES = 200


def spell_like(cells: pd.Series, times: pd.DatetimeIndex, new: pd.DatetimeIndex) -> pd.Index | None:
    """The `new` times in the pattern of `cells`, which spell `times`, if there is one."""
    chosen = np.random.default_rng(0).permutation(len(cells))[:_EXAMPLES]
    tokens = [_TOKEN.findall(cell) for cell in cells.iloc[chosen]]
    if len(set(map(len, tokens))) != 1:
        return None
    out, used = pd.Index([""] * len(new), dtype="str"), set()
    for examples in map(list, zip(*tokens, strict=True)):
        fits = (form for form in _forms() if _spell(times[chosen], *form).tolist() == examples)
        if form := next((form for form in fits if form[0] not in used), None):
            out += _spell(new, *form)
            used.add(form[0])
        elif len(set(examples)) == 1:
            out += examples[0]
        else:
            return None
    return out


def _forms() -> Iterator[tuple[str, bool]]:
    return ((code, is_padded) for code in _CODES for is_padded in (True, False))


def _spell(times: pd.DatetimeIndex, code: str, is_padded: bool) -> pd.Index:
    text = times.strftime(code)
    return text if is_padded else text.str.replace(r"^0+(\d)", r"\1", regex=True)
