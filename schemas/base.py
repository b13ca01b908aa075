"""What all the models share."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, PlainValidator, WithJsonSchema


class Model(BaseModel):
    """An immutable record that refuses unknown keys."""

    # A command uses a few of the models, so each is built on first use.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    def document(self) -> dict[str, Any]:
        """The stored form. It leaves out None, so that a new optional field changes no hash."""
        return self.model_dump(mode="json", exclude_none=True)


def _level(value: object) -> object:
    if not isinstance(value, bool | int | float | str):
        raise ValueError("expected a name or a number")
    return value


# One position along a dimension. Numbers match by value, so 1 is 1.0.
Level = Annotated[
    bool | int | float | str,
    PlainValidator(_level),
    WithJsonSchema({"type": ["boolean", "number", "string"]}),
]

Params = dict[str, Any]


def level_text(level: object) -> str:
    """A level as a spec would write it."""
    return str(level).lower() if isinstance(level, bool) else str(level)
