"""What one cell of a table means, as a number or as a level."""

import math
import re

from expc.schemas.base import Level

_EMPTY = {"", "na", "n/a", "null", "none", "<na>"}
_TRUTHS = {"true": 1, "false": 0}
_INTEGER = re.compile(r"[+-]?[0-9]{1,100}")
_DECIMAL = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)")


def as_number(cell: object) -> float | None:
    """None for an empty cell. Raises ValueError for what is not a number."""
    if cell is None:
        return None
    if isinstance(cell, str) and cell.strip().lower() in _EMPTY:
        return None
    number = _numeric(cell)
    if number is None:
        raise ValueError(cell)
    try:
        return float(number)
    except OverflowError:
        return math.inf


def as_level(cell: object) -> Level | None:
    """Numbers become the same level however they are written. None for an empty cell."""
    if cell is None:
        return None
    number = _numeric(cell)
    if number is None or (isinstance(cell, str) and not abs(number) < math.inf):
        return str(cell).strip() or None
    if isinstance(number, int):
        return int(number)
    if not math.isfinite(number):
        return None
    # Twelve digits, so that 0.1 + 0.2 is the level 0.3.
    rounded = number if number.is_integer() else float(f"{number:.12g}")
    return int(rounded) if rounded.is_integer() else rounded


def _numeric(cell: object) -> int | float | None:
    if isinstance(cell, int | float):
        return cell
    text = str(cell).strip().lower()
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else _TRUTHS.get(text)
