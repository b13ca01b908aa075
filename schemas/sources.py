"""How files that are not tidy tables map onto dimensions and columns."""

from typing import Annotated, Literal

from pydantic import Field, PlainValidator, WithJsonSchema

from expc.schemas.base import Level, Model

Format = Literal[
    "lm_eval",
    "lm_eval_samples",
    "inspect",
    "trainer_state",
    "trainer_checkpoint",
    "wandb_runs",
    "wandb_chart",
    "mlflow",
]


def _one_or_more(kinds: tuple[type, ...], what: str) -> PlainValidator:
    """One error for a wrong value, where a union would give one for each of its members."""

    def check(value: object) -> object:
        if not all(isinstance(x, kinds) for x in (value if isinstance(value, list) else [value])):
            raise ValueError(f"expected {what}, or a list of them")
        return value

    return PlainValidator(check)


_SCALARS = ["boolean", "number", "string"]
Steps = Annotated[
    str | list[str],
    _one_or_more((str,), "keys joined by dots (in quotes, if it starts with a brace)"),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
]
Choice = Annotated[
    bool | int | float | str | list[bool | int | float | str],
    _one_or_more((int, float, str), "a name or a number"),
    WithJsonSchema({"type": [*_SCALARS, "array"], "items": {"type": _SCALARS}}),
]


class Source(Model):
    """One family of files, and which of their fields to take."""

    path: str = Field(
        description="A glob, from the root or from a job's {out_dir}. `{name}` captures a field."
    )
    format: Format | None = Field(None, description="A preset for another tool's files.")
    sheet: str | None = Field(None, description="A workbook's sheet. Default: each visible one.")
    rows: Steps | None = Field(
        None, description="The keys down to the rows, joined by dots. `{name}` captures a key."
    )
    match: dict[str, str] | None = Field(
        None, description="Field -> a pattern that rows must fit. `{name}` captures a field."
    )
    where: dict[str, Choice] | None = Field(
        None, description="Field -> the value, or the values, that rows must have."
    )
    at: dict[str, Level] | None = Field(None, description="Dimension -> the level of all rows.")
    columns: dict[str, str] = Field(description="Dimension or column -> a field or a template.")
    rename: dict[str, dict[str, Level]] | None = Field(
        None, description="Dimension or column -> what the file says -> what that means."
    )

    @property
    def is_of_job(self) -> bool:
        return self.path == "{out}" or self.path.startswith("{out_dir}/")

    @property
    def path_parts(self) -> list[str]:
        """From the job's folder, or from the root."""
        path = "results.json" if self.path == "{out}" else self.path.removeprefix("{out_dir}/")
        return [part for part in path.split("/") if part not in ("", ".")]

    @property
    def row_steps(self) -> list[str] | None:
        if isinstance(self.rows, str):
            return self.rows.split(".") if self.rows else []
        return self.rows
