"""The expression tree that a plan stores: names resolved, constants not folded."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from expc.schemas.base import Level, Model


class Number(Model):
    """A constant."""

    kind: Literal["number"] = Field("number", description="The kind of node.")
    value: float = Field(description="Its value.")


class Name(Model):
    """A column, measure, band, covariate, arm, read, or one of a read's own figures."""

    kind: Literal["name"] = Field("name", description="The kind of node.")
    name: str = Field(description="The name.")


class Call(Model):
    """An operator, an elementwise function or a reduction."""

    kind: Literal["call"] = Field("call", description="The kind of node.")
    function: str = Field(description="Its name or symbol.")
    args: list["Expression"] = Field(description="Its operands.")
    over: list[str] | None = Field(None, description="The dimensions that it reduces, sorted.")


class Compare(Model):
    """A comparison, or a chain of them."""

    kind: Literal["compare"] = Field("compare", description="The kind of node.")
    operators: list[str] = Field(description="One fewer than the operands.")
    args: list["Expression"] = Field(description="Its operands.")


class Select(Model):
    """Narrows one dimension to `levels`, or drops it by `level`, by `by`, or at a ragged `word`."""

    kind: Literal["select"] = Field("select", description="The kind of node.")
    of: "Expression" = Field(description="What is selected from.")
    dimension: str = Field(description="The dimension.")
    level: Level | None = Field(None, description="The one level to keep.")
    levels: list[Level] | None = Field(None, description="The levels to keep.")
    word: str | None = Field(None, description="first, last, argmin, argmax or a panel's name.")
    by: "Expression | None" = Field(None, description="The operand of argmin or argmax.")


Expression = Annotated[Number | Name | Call | Compare | Select, Field(discriminator="kind")]


def children(node: Expression) -> list[Expression]:
    if isinstance(node, Call | Compare):
        return node.args
    if isinstance(node, Select):
        return [node.of] if node.by is None else [node.of, node.by]
    return []


def walk(node: Expression) -> Iterator[Expression]:
    """`node` and everything under it, in the order written."""
    yield node
    for child in children(node):
        yield from walk(child)


def names_in(*nodes: Expression | None) -> list[str]:
    """The names that these use directly, each once, in the order written."""
    parts = (part for node in nodes if node is not None for part in walk(node))
    return list(dict.fromkeys(part.name for part in parts if isinstance(part, Name)))
