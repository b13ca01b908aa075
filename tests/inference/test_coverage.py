"""A sample of the table in docs/inference.md."""

import runpy

import pytest

from support import REPOSITORY


@pytest.mark.parametrize(
    "label", ["t, paired", "bootstrap, paired means", "bootstrap, ratio", "bootstrap, one median"]
)
def test_coverage_at_the_smallest_size(label, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "benchmarks")
    table = runpy.run_path(str(REPOSITORY / "benchmarks" / "coverage_table.py"))
    case = next(case for case in table["CASES"] if case.label == label)
    coverage, false_positives = table["simulate"](case, 1000, tmp_path)
    assert 0.93 <= coverage <= 0.98
    assert 0.02 <= false_positives <= 0.07
