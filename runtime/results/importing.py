"""Decides which files hold results, and how each is read."""

from collections.abc import Sequence
from pathlib import Path

from expc.runtime.errors import ExpcError
from expc.runtime.paths import shown
from expc.runtime.results.collector import Collector
from expc.runtime.results.finding import Match, entries, files_under
from expc.runtime.results.frames import Given, name_of
from expc.runtime.results.importer import Importer, finder_of
from expc.runtime.results.patterns import names_in
from expc.runtime.results.reading import Reading
from expc.runtime.results.shortfalls import no_table, why_nothing
from expc.runtime.results.tables import is_table
from expc.schemas.plan import Plan, Run


def import_results(collector: Collector, root: Path, given: Sequence[Given]) -> list[Path]:
    """As `read_results`. Returns the files that held results."""
    return files_of(read_results(collector, root, given))


def read_results(collector: Collector, root: Path, given: Sequence[Given]) -> list[Reading]:
    """Read the tables and folders `given`, or with none, the files that the sources name."""
    importer = Importer(collector)
    if not given:
        readings = _through_sources(importer, importer.finder.at(root))
        if not _found_any(readings):
            raise ExpcError(why_nothing(importer.finder.sources, readings, root, is_root=True))
    for each in given:
        _read_given(importer, each, root)
    return importer.readings


def files_of(readings: Sequence[Reading]) -> list[Path]:
    files = [r.given.resolve() for r in readings if r.rows and isinstance(r.given, Path)]
    return list(dict.fromkeys(files))


def job_tables(plan: Plan, run: Run, out_dir: Path) -> list[Path]:
    """The files in a job's folder that may hold its results."""
    matched = [each.file for each in finder_of(plan, of_job=True).at(out_dir)]
    return sorted({*_tables_in(out_dir), *matched})


def add_job_tables(collector: Collector, run: Run, out_dir: Path, files: Sequence[Path]) -> None:
    """Read `files`, which `job_tables` found in `out_dir`. A file that came later is not read."""
    importer, plan = Importer(collector, run.at), collector.plan
    matches = [each for each in importer.finder.at(out_dir) if each.file in files]
    matched = _through_sources(importer, matches)
    importer.beside_sources([f for f in files if f.parent == out_dir and is_table(f)], matched)
    given = {column for reading in importer.readings for column in reading.columns}
    if given <= plan.columns.keys():  # or else a measure may stand in for what is lacking
        failing = {
            number: source
            for number, source in importer.finder.sources.items()
            if source.columns.keys() & plan.columns.keys() - given
        }
        if failing:
            raise ExpcError(why_nothing(failing, matched, out_dir, is_root=True))


def _read_given(importer: Importer, given: Given, root: Path) -> None:
    sources = importer.finder.sources
    matches: list[Match] = []
    tables: Sequence[Given] = [given]
    if isinstance(given, Path):
        if not given.exists():
            raise ExpcError(f"{shown(given)}: no such file or folder")
        matches = importer.finder.under(given, root)
    matched = _through_sources(importer, matches)
    if isinstance(given, Path) and given.is_dir():
        if _found_any(matched):
            importer.beside_sources(_tables_in(given.absolute()), matched)
            return
        tables = list(filter(is_table, files_under(given)))
    elif _found_any(matched):
        return
    # A file that the sources took and left no row of is not then read past their `where`.
    refused = {reading.given for reading in matched if reading.filtered}
    tables = [t for t in tables if not isinstance(t, Path) or t.absolute() not in refused]
    try:
        readings = [reading for table in tables for reading in _read_unnamed(importer, table)]
        if _found_any(readings):
            return
        matched += [reading for reading in readings if reading.source is not None]
        cause = no_table(name_of(given), list(importer.collector.fields), readings)
    except ExpcError as error:
        if not sources or not isinstance(given, Path) or not (matched or given.is_dir()):
            raise
        cause = str(error)
    if sources and isinstance(given, Path):
        cause = f"{why_nothing(sources, matched, given, is_root=False)}\nas tidy tables: {cause}"
    raise ExpcError(cause)


def _read_unnamed(importer: Importer, given: Given) -> list[Reading]:
    """A table that no path names. It may be an export under a new name, or else it is tidy."""
    fitting = {
        number: each.source.path
        for number, each in importer.maps.items()
        if not names_in(each.source.path) and not each.source.at and each.fits(Reading(given))
    }
    if len(paths := sorted(set(fitting.values()))) > 1:
        raise ExpcError(
            f"{name_of(given)} could stand for `{paths[0]}` or for `{paths[1]}`\n"
            "name the file as its source does"
        )
    return [importer.through(number, given, {}) for number in fitting] or [importer.tidy(given)]


def _through_sources(importer: Importer, matches: Sequence[Match]) -> list[Reading]:
    return [importer.through(each.source, each.file, each.captures) for each in matches]


def _found_any(readings: Sequence[Reading]) -> bool:
    """Runs that did not finish were found too: they leave the results INCOMPLETE."""
    return any(reading.rows or reading.passed_over for reading in readings)


def _tables_in(folder: Path) -> list[Path]:
    return [folder / name for name in entries(folder) if is_table(folder / name)]
