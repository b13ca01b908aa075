"""Power: the scenarios to simulate, and what their tallies say about the design."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from expc.runtime.analysis.array import Array, Floats
from expc.runtime.analysis.evaluator import Evaluator
from expc.runtime.analysis.noise import optional
from expc.runtime.analysis.outcomes import (
    FALSIFIED,
    HELD,
    INCOMPLETE,
    OUTCOMES,
    PARTIAL,
    overall_outcome,
)
from expc.runtime.analysis.power_assumptions import Assumed, Question, assumptions
from expc.runtime.analysis.power_effects import POINTS
from expc.runtime.analysis.power_seeds import MOST_SEEDS, seeds_needed
from expc.runtime.analysis.power_simulation import Scenario, Setting, Simulator, Tally
from expc.runtime.analysis.requirements import FEWEST
from expc.runtime.analysis.samples import each_axes
from expc.schemas.plan import Plan
from expc.schemas.power import (
    Band,
    Chances,
    CheckPower,
    OverallPoint,
    Pilot,
    Point,
    Power,
    Range,
    ReadPower,
    SeedsNeeded,
    WithSeeds,
)

USUAL_SEEDS = (3, 5, 9, 15)
_USUAL_SIMULATIONS, _FEWEST_SIMULATIONS = 20_000, 400
_GLANCE = 2_000  # simulations that tell whether a number of seeds is worth a closer look
# Estimated nanoseconds, never measured ones, so that the figures do not depend on the machine.
_FOR_CURVES, _FOR_ONE_SEED_COUNT, _MOST_FOR_ONE_SEED_COUNT = 8e9, 6e8, 5e9


@dataclass(frozen=True)
class _Tallies:
    """One scenario at the estimated spreads, and at the two ends of their intervals."""

    middle: Tally
    ends: Sequence[Tally]

    def chances(self, name: str | None = None, member: int = 0) -> dict[str, Any]:
        """Of one member, or of the experiment."""
        rows = [t.overall if name is None else t.members[name][member] for t in self.all]
        return {
            "held": _share(rows[0][HELD]),
            "partial": _share(rows[0][PARTIAL]),
            "falsified": _share(rows[0][FALSIFIED]),
            "invalid": _share(rows[0][INCOMPLETE:].sum()),
            "held_range": _range([row[HELD] for row in rows]),
        }

    def misses(self, name: str, member: int) -> list[float]:
        return [_share(1 - tally.members[name][member][HELD]) for tally in self.all]

    @property
    def all(self) -> list[Tally]:
        return [self.middle, *self.ends]


def _share(value: float) -> float:
    """Without the dust of adding up chunks."""
    return round(float(value), 9) + 0.0


def _range(values: Sequence[float]) -> Range:
    return _share(min(values)), _share(max(values))


def power_of(plan: Plan, pilot: Evaluator, summary: Pilot | None, question: Question) -> Power:
    """`pilot` evaluates on the pilot's data, which are empty if there is no `summary`."""
    with np.errstate(all="ignore"):
        assumed, notes = assumptions(plan, pilot, summary, question)
        return _Study(plan, assumed, question).report(summary, notes)


class _Study:
    def __init__(self, plan: Plan, assumed: Mapping[str, Assumed], question: Question) -> None:
        self.plan, self.assumed, self.question = plan, assumed, question
        self.evaluator = Evaluator(plan)
        subjects = {name: each.subject for name, each in assumed.items()}
        self.simulator = Simulator(self.evaluator, subjects)
        self.reads = [name for name in plan.reads if name in assumed]
        self.checks = [name for name in plan.sanity if name in assumed]
        self.primary = sorted(name for name in self.reads if plan.reads[name].role == "primary")
        self.factors = {name: each.spread_factors() for name, each in subjects.items()}
        self.is_uncertain = any(np.isfinite(each.freedom).any() for each in subjects.values())
        self.middle = {
            name: Setting(each.means, np.ones(len(each.effects))) for name, each in assumed.items()
        }
        self._by_seeds: dict[int, tuple[_Tallies, int]] = {}

    def report(self, summary: Pilot | None, notes: list[str]) -> Power:
        plan, question = self.plan, self.question
        count = question.simulations or self._affordable(None, 3 * (POINTS + 1), _FOR_CURVES)
        errors = {
            name: self.simulator.errors(name, setting, min(count, _USUAL_SIMULATIONS))
            for name, setting in self.middle.items()
        }
        ranges = self._ranges(errors)
        scenarios = [self._at(ranges, point) for point in range(POINTS)]
        base, *curve = self._simulate([self.middle, *scenarios], None, count)
        registered = {len(arm.seeds or ()) for arm in plan.arms.values()}
        has_seeds = "seed" in plan.dimensions and any(
            each.subject.unit == "seed" for each in self.assumed.values()
        )
        right, for_verdict, for_sanity, listed = self._right_verdict(), None, None, set[int]()
        if has_seeds:
            if len(registered) == 1:
                self._by_seeds[min(registered)] = base, count
                listed = registered
            listed |= set(question.seeds or (n for n in USUAL_SEEDS if n >= self._fewest_seeds()))
            for seeds in listed:
                self._with_seeds(seeds, question.simulations)
            for_verdict, for_sanity = self._seeds_needed(right)
            listed |= {each.seeds for each in (for_verdict, for_sanity) if each and each.seeds}
        misses = [tally.any_miss for tally in base.all]
        return Power(
            id=plan.id,
            simulations=count,
            simulation_error=0.5 / count**0.5,
            pilot=summary,
            overall=Chances(**base.chances()),
            curve=[
                OverallPoint(**each.chances(), effects={n: ranges[n][i] for n in self.primary})
                for i, each in enumerate(curve)
            ],
            reads=dict(self._reads(base, curve, ranges, errors)),
            sanity=dict(self._checks(base, errors)),
            any_false_alarm=_share(misses[0]) if self.checks else None,
            any_false_alarm_range=_range(misses) if self.checks else None,
            assurance=question.assurance,
            right_verdict=OUTCOMES[right],
            for_verdict=for_verdict,
            for_sanity=for_sanity,
            by_seeds=[self._row(seeds) for seeds in sorted(listed)],
            notes=notes + list(self._shortcuts()),
        )

    def _affordable(self, seeds: int | None, scenarios: int, budget: float) -> int:
        count = budget / self.simulator.nanoseconds(seeds, scenarios)
        return int(np.clip(float(f"{count:.1g}"), _FEWEST_SIMULATIONS, _USUAL_SIMULATIONS))

    def _simulate(
        self, scenarios: Sequence[Scenario], seeds: int | None, count: int
    ) -> list[_Tallies]:
        tallies, size = self.simulator.tallies, len(scenarios)
        if not self.is_uncertain:
            return [_Tallies(each, [each, each]) for each in tallies(scenarios, seeds, count)]
        settings = {own: name for scenario in scenarios for name, own in scenario.items()}
        ends = []
        for end in (0, 1):
            there = {own: Setting(own.means, self.factors[n][end]) for own, n in settings.items()}
            ends += [{name: there[own] for name, own in each.items()} for each in scenarios]
        if count <= _USUAL_SIMULATIONS:
            found = tallies([*scenarios, *ends], seeds, count)
        else:  # the ends are rough in any case
            found = tallies(scenarios, seeds, count) + tallies(ends, seeds, _USUAL_SIMULATIONS)
        return [_Tallies(found[i], found[size + i :: size]) for i in range(size)]

    def _ranges(self, errors: Mapping[str, Floats]) -> dict[str, Floats]:
        """Reads with the same rules share a range. All run the same way from HELD to FALSIFIED."""
        ranges, reads = {}, self.plan.reads
        for name in self.reads:
            alike = [n for n in self.reads if reads[n].rules == reads[name].rules]
            alike = [n for n in alike if n in self.primary] or alike
            quartiles = [np.nanquantile(errors[n], [0.25, 0.75], axis=-1) for n in alike]
            error = max(np.max(high - low) for low, high in quartiles) / 1.349  # as if normal
            ranges[name] = self.assumed[min(alike)].truth.range_of_effects(float(error))
            if self.question.effect_range is not None:
                ranges[name] = np.linspace(*self.question.effect_range, POINTS).round(12) + 0.0
        towards = {name: self.assumed[name].truth.holds_towards(ranges[name]) for name in ranges}
        return {
            name: own[:: towards[name] * towards[self.primary[0]]] for name, own in ranges.items()
        }

    def _at(self, ranges: Mapping[str, Floats], point: int) -> Scenario:
        scenario = dict(self.middle)
        for name, effects in ranges.items():
            truth = self.assumed[name].truth
            means = truth.means(truth.everywhere(effects[point]))
            scenario[name] = Setting(means, self.middle[name].noise)
        return scenario

    def _right_verdict(self) -> int:
        outcomes = {}
        for name in self.primary:
            read, own = self.plan.reads[name], self.assumed[name]
            codes = own.truth.outcomes(own.effects)
            axes = each_axes(read)
            outcomes[name] = Array.of(codes if axes else codes[0], axes)
        return int(overall_outcome(self.evaluator, outcomes).values)

    def _fewest_seeds(self) -> int:
        reads = [each.subject.registered for each in self.assumed.values()]
        binding = [read for read in reads if read.role != "secondary" and read.unit == "seed"]
        return max((FEWEST[read.inference.method] for read in binding if read.inference), default=1)

    def _with_seeds(self, seeds: int, count: int | None = None) -> tuple[_Tallies, int]:
        if seeds not in self._by_seeds:
            count = count or self._affordable(seeds, 3, _FOR_ONE_SEED_COUNT)
            self._by_seeds[seeds] = self._simulated_with(seeds, count)
        return self._by_seeds[seeds]

    def _simulated_with(self, seeds: int, count: int) -> tuple[_Tallies, int]:
        return self._simulate([self.middle], seeds, count)[0], count

    def _seeds_needed(self, right: int) -> tuple[SeedsNeeded, SeedsNeeded | None]:
        fewest, most, assurance = self._fewest_seeds(), MOST_SEEDS, self.question.assurance
        while most > 4 * fewest and (
            _FEWEST_SIMULATIONS * self.simulator.nanoseconds(most, 3) > _MOST_FOR_ONE_SEED_COUNT
        ):
            most //= 2

        @cache
        def glance(seeds: int) -> tuple[_Tallies, int]:
            count = min(_GLANCE, self._affordable(seeds, 3, _FOR_ONE_SEED_COUNT))
            return self._by_seeds.get(seeds) or self._simulated_with(seeds, count)

        def needed(chance: Callable[[Tally], float]) -> SeedsNeeded:
            def reached(seeds: int, case: int) -> bool:
                tallies, count = glance(seeds)
                error = (assurance * (1 - assurance) / count) ** 0.5
                is_estimate = case == 0 or not self.is_uncertain
                if is_estimate and abs(chance(tallies.middle) - assurance) <= 4 * error:
                    tallies = self._with_seeds(seeds)[0]
                return chance(tallies.all[case]) >= assurance

            return seeds_needed(reached, fewest, most)

        for_verdict = needed(lambda tally: float(tally.overall[right]))
        return for_verdict, needed(lambda tally: 1 - tally.any_miss) if self.checks else None

    def _members(self, names: Sequence[str]) -> Iterator[tuple[str, str, int]]:
        for name in names:
            for i, member in enumerate(self.assumed[name].subject.members):
                yield member, name, i

    def _row(self, seeds: int) -> WithSeeds:
        tallies, count = self._with_seeds(seeds)
        return WithSeeds(
            seeds=seeds,
            simulations=count,
            overall=Chances(**tallies.chances()),
            reads={m: Chances(**tallies.chances(n, i)) for m, n, i in self._members(self.reads)},
            false_alarms={m: tallies.misses(n, i)[0] for m, n, i in self._members(self.checks)},
            any_false_alarm=_share(tallies.middle.any_miss) if self.checks else None,
        )

    def _reads(
        self,
        base: _Tallies,
        curve: Sequence[_Tallies],
        ranges: Mapping[str, Floats],
        errors: Mapping[str, Floats],
    ) -> Iterator[tuple[str, ReadPower]]:
        for member, name, i in self._members(self.reads):
            pairs = zip(ranges[name].tolist(), curve, strict=True)
            points = [Point(**each.chances(name, i), effect=effect) for effect, each in pairs]
            own = ReadPower(
                **self._member(name, i, errors[name][i]),
                role="primary" if name in self.primary else "secondary",
                chances=Chances(**base.chances(name, i)),
                curve=sorted(points, key=lambda point: point.effect),
            )
            yield member, own

    def _checks(
        self, base: _Tallies, errors: Mapping[str, Floats]
    ) -> Iterator[tuple[str, CheckPower]]:
        for member, name, i in self._members(self.checks):
            misses, shared = base.misses(name, i), self._member(name, i, errors[name][i])
            yield (
                member,
                CheckPower(**shared, false_alarm=misses[0], false_alarm_range=_range(misses)),
            )

    def _member(self, name: str, i: int, errors: Floats) -> dict[str, Any]:
        assumed = self.assumed[name]
        subject, band = assumed.subject, None
        if (gap := subject.median_gaps[i]) is not None and assumed.is_in_measure_units:
            sizes = np.abs(errors)
            band = Band(value=gap, exceeded=np.mean(sizes > gap), noise_95=np.quantile(sizes, 0.95))
        return {
            "name": name,
            "level": subject.read.members[i] if subject.read.members else None,
            "unit": subject.unit if subject.unit in self.plan.dimensions else None,
            "spread": subject.spread[i],
            "spread_range": tuple(subject.spread[i] * end[i] for end in self.factors[name]),
            "freedom": optional(subject.freedom[i]),
            "pilot_effect": optional(subject.pilot_effect[i]),
            "assumed_effect": assumed.effects[i],
            "basis": assumed.bases[i],
            "band": band,
        }

    def _shortcuts(self) -> Iterator[str]:
        for name, each in self.assumed.items():
            registered = each.subject.read.inference
            simulated = self.simulator.inference(name, each.subject.counts)
            if registered and simulated and simulated.method != registered.method:
                yield f"{name} has so many units that t stands in for its {registered.method}."
            elif registered and simulated and simulated.draws != registered.draws:
                yield f"{name} is simulated with at most {simulated.draws:,} draws."
