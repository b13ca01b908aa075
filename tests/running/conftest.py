import pytest
from jobs_support import Study


@pytest.fixture
def study(tmp_path, monkeypatch):
    for name in ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    study = Study(tmp_path)
    yield study
    study.stop_background()
