import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from support import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Jobs and job scripts find this environment's `python` and `expc`, activated or not.
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
