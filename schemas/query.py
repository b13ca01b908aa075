"""What `expc query --json` prints."""

from typing import Any, Literal

from pydantic import Field

from expc.schemas.report import Basis


class Query(Basis):
    """An expression's value. It was not registered, and is no part of the verdict."""

    exploratory: Literal[True] = Field(True, description="Always true.")
    expression: str = Field(description="What was asked.")
    columns: list[str] = Field(description="The dimensions that it leaves, then `value`.")
    rows: list[dict[str, Any]] = Field(description="One for each cell. No number is null.")
    problems: list[str] = Field(description="Why cells have no number.")
