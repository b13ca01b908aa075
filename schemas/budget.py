"""The compute that an experiment is planned to use."""

from pydantic import Field

from expc.schemas.base import Model


class Budget(Model):
    """The report sets the compute used against these. They stop no job."""

    gpu_hours: float | None = Field(None, gt=0, description="GPU hours, over all attempts.")
    wall_hours: float | None = Field(None, gt=0, description="Job hours, over all attempts.")
