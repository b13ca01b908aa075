"""Gives an experiment's verdict, records it, and adds all that the ledger has to disclose."""

from collections.abc import Sequence
from dataclasses import dataclass

from expc.runtime.analysis.judge import judge
from expc.runtime.errors import ExpcError, plural, some
from expc.runtime.experiment import Experiment
from expc.runtime.files import write_atomically
from expc.runtime.jobs.finished import record_finished, recorded_digests
from expc.runtime.ledger.amendments import amendments_of
from expc.runtime.ledger.chain import Ledger
from expc.runtime.provenance import confounds, mixed_identities
from expc.runtime.results.frames import Given
from expc.runtime.results.loading import Results, load_results
from expc.schemas.ledger import Judged, Launched, Piloted
from expc.schemas.verdict import EarlierVerdict, Problem, Verdict


@dataclass(frozen=True)
class Judgement:
    experiment: Experiment
    results: Results
    verdict: Verdict


def give_verdict(experiment: Experiment, given: Sequence[Given] = ()) -> Judgement:
    """The verdict is in the ledger before anyone can see it."""
    results = load_results(experiment, given)
    verdict = compute_verdict(experiment, results)
    if verdict.data is not None:
        record_finished(experiment, results.runs)
        experiment.record(lambda ledger: _entry(experiment, ledger, results, verdict))
    ledger = experiment.ledger
    verdict = verdict.model_copy(
        update={
            "original": original_verdict(experiment, results, verdict),
            "amendments": amendments_of(ledger),
            "earlier_verdicts": _earlier_verdicts(ledger, verdict),
            "warnings": verdict.warnings + _second_tries(experiment, results),
        }
    )
    if verdict.data is not None:
        text = verdict.model_dump_json(indent=2) + "\n"
        write_atomically(experiment.results / "verdict.json", text, durable=False)
    return Judgement(experiment, results, verdict)


def compute_verdict(experiment: Experiment, results: Results) -> Verdict:
    """Under this plan alone. It writes nothing."""
    verdict = judge(experiment.plan, results.data, mixed_identities(results.runs))
    return verdict.model_copy(
        update={
            "registration": experiment.registration,
            "data": None if results.data.is_empty else results.data.digest(),
            "imported": results.imported,
            "warnings": [*results.notes, *confounds(experiment.plan, results.runs)],
        }
    )


def _entry(
    experiment: Experiment, ledger: Ledger, results: Results, verdict: Verdict
) -> Judged | None:
    same = (experiment.registration, verdict.data, verdict.verdict)
    if any((e.registration, e.data, e.verdict) == same for e in ledger.of_kind(Judged)):
        return None
    relative = experiment.paths.relative
    return Judged(
        verdict=verdict.verdict,
        confidence=verdict.confidence,
        data=verdict.data or "",
        files={relative(file): digest for file, digest in results.hashes.items()},
        paths=[relative(path.resolve()) for path in results.paths],
        imported=results.imported,
    )


def original_verdict(experiment: Experiment, results: Results, verdict: Verdict) -> Verdict | None:
    entry = experiment.ledger.original
    if entry is None or entry.registration == experiment.registration:
        return None
    original = Experiment.under(experiment.paths, experiment.ledger, entry)
    try:
        return compute_verdict(original, load_results(original, results.given, amended=True))
    except ExpcError as error:
        message = f"the original plan cannot read these results: {error}"
        return Verdict(
            id=verdict.id,
            verdict="INCOMPLETE",
            confidence=None,
            registration=entry.registration,
            reads={},
            sanity={},
            gates={},
            recipe_checks={},
            exclusion=None,
            supplied={},
            problems=[Problem(outcome="INCOMPLETE", where="results", message=message)],
        )


def _earlier_verdicts(ledger: Ledger, verdict: Verdict) -> list[EarlierVerdict]:
    return [
        EarlierVerdict(time=e.time, verdict=e.verdict, registration=e.registration, data=e.data)
        for e in ledger.of_kind(Judged)
        if e.data != verdict.data
    ]


def _second_tries(experiment: Experiment, results: Results) -> list[str]:
    ledger, warnings = experiment.ledger, []
    digests = recorded_digests(ledger)
    again = [
        e.folder.run.name for e in results.runs if len(digests.get(e.folder.path.name, [])) > 1
    ]
    if again:
        count = plural(len(again), "run")
        warnings.append(f"{count} had finished before, with other results: {some(again)}")
    retried = [e.folder.run.name for e in results.runs if len(e.record.attempts) > 1]
    if retried:
        warnings.append(f"{plural(len(retried), 'run')} took several attempts: {some(retried)}")
    for name, arm in experiment.plan.arms.items():
        if arm.reuse is not None and not results.imported:
            warnings.append(f"the runs of `{name}` are from {arm.reuse.id}, from before this plan")
    if results.imported and ledger.of_kind(Launched):
        warnings.append("runs of this experiment were launched, but other results are judged here")
    seeds = {seed for arm in experiment.plan.arms.values() for seed in arm.seeds or ()}
    pilots = ledger.of_kind(Piloted)
    if any(pilot.registered_runs for pilot in pilots):
        warnings.append("registered runs were used as a pilot")
    elif shared := sorted({seed for pilot in pilots for seed in pilot.seeds if seed in seeds}):
        warnings.append(f"a pilot had seeds that are now registered: {some(shared)}")
    return warnings
