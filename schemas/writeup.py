"""What `expc writeup --json` prints."""

from pydantic import Field

from expc.schemas.base import Model
from expc.schemas.report import Basis


class Claim(Model):
    """A statement with a condition, or a number that the results do not give."""

    line: int = Field(description="Its line in the template, from 1.")
    statement: str = Field(description="The text that it vouches for. Empty for a number.")
    expression: str = Field(description="The condition, or the number's expression.")
    holds: bool | None = Field(description="Null if the results give it no value.")
    evidence: list[str] = Field(description="The actual values, if it does not hold.")


class Writeup(Basis):
    """A template, checked against the results."""

    template: str = Field(description="The template's file.")
    passed: bool = Field(description="Whether every claim holds and every number has a value.")
    claims: list[Claim] = Field(description="In the order that they were checked.")
    text: str | None = Field(description="The Markdown, only if it passed.")
