"""How files that are not tidy tables map onto dimensions and columns."""

from pydantic import Field

from expc.schemas.base import Level, Model


class Source(Model):
    """One family of files, and which of their fields to take."""

    path: str = Field(description="A glob relative to the root. Each `{name}` captures a field.")
    rows: str | None = Field(None, description="Where in a nested file the rows are.")
    where: dict[str, Level] | None = Field(None, description="Keep rows whose fields equal these.")
    columns: dict[str, str] = Field(description="Dimension or column -> a field or a template.")
