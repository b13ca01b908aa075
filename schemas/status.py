"""What `expc status --json` prints."""

from typing import Literal

from pydantic import Field

from expc.schemas.base import Level, Model

State = Literal["pending", "running", "done", "reused", "failed", "interrupted"]


class RunStatus(Model):
    """One run."""

    name: str = Field(description="Its name.")
    at: dict[str, Level] = Field(description="Its arm, grid point and seed.")
    state: State = Field(description="Only `done` and `reused` runs count.")
    attempts: int = Field(description="How often it has been started.")
    seconds: float | None = Field(description="How long its last attempt took.")
    error: str | None = Field(description="Why its last attempt failed.")
    folder: str = Field(description="Its folder, relative to the root.")


class Status(Model):
    """An experiment's runs."""

    id: str = Field(description="The experiment.")
    registration: str = Field(description="The hash of the plan in force.")
    seen: bool = Field(description="Whether results count as seen.")
    runs: list[RunStatus] = Field(description="Each run; none if results come from elsewhere.")
    set_aside: list[str] = Field(description="Run folders that the plan in force does not use.")
