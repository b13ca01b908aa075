"""What jobs may use. It does not change their numbers, so it is not frozen."""

from pydantic import Field

from expc.schemas.base import Level, Model


class Resources(Model):
    """What each job needs, and how many run at once."""

    gpus: int = Field(0, ge=0, description="GPUs for each job.")
    cpus: int | None = Field(None, ge=1, description="CPU cores for each job.")
    memory: str | None = Field(None, description="Memory for each job, such as `16G`.")
    time: str | None = Field(None, description="Time limit for each job, such as `12:00:00`.")
    max_parallel: int | None = Field(None, ge=1, description="The most jobs to run at once.")
    setup: str | None = Field(None, description="Shell lines to run first, such as `module load`.")
    slurm: dict[str, Level] = Field({}, description="Further sbatch options, without the dashes.")
