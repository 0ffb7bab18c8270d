"""Simulate every combination of the factors, with every method on the same samples."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

from theory_checks.claims.claim import EstimatorClaim, build_missing_column_error
from theory_checks.claims.registry import CLAIMS
from theory_checks.claims.shared.data_ranks import FEATURES, add_data_ranks
from theory_checks.errors import ModelError, StopReason, UsageError
from theory_checks.methods.measuring import UserMeasure
from theory_checks.methods.method import Method
from theory_checks.methods.statistics import DataFeatures
from theory_checks.models.model import Model
from theory_checks.models.target import GIVE_TARGET, Target
from theory_checks.replications import COLUMNS, ESTIMATOR, Fits, Replications, Scenario
from theory_checks.settings import Settings
from theory_checks.simulation.context import SimulationContext, run_steps
from theory_checks.simulation.preflight import (
    MAX_PREFLIGHT_CALLS,
    reject_estimated_known_parameters,
    require_readable,
    require_repeatable,
)
from theory_checks.simulation.simulator import DeadlineExceededError, Request, Simulator
from theory_checks.simulation.streams import Stream
from theory_checks.studies.cells import OUTPUTS, Cell, Cells, CellSource, select_estimand
from theory_checks.studies.methods import Variant
from theory_checks.studies.selection import Labels, is_selected, resolve_selection
from theory_reports.document import grouped

STREAM = "study"


@dataclass(frozen=True, eq=False)
class Part:
    """Methods that share a target. A study has one part for its own target, and one for each `tc.expectation`."""

    variants: Sequence[Variant]
    target: Target
    expectation: EstimatorClaim | None = None
    needs_features: bool = False
    """Whether to compute DataFeatures beside the methods, for the claim `calibrated`."""
    measures: Sequence[UserMeasure] = ()

    @property
    def methods_by_index(self) -> dict[str, Method]:
        """The methods keyed by index, since a user's name for one could clash with a reserved key."""
        methods = {str(index): variant.method for index, variant in enumerate(self.variants)}
        if self.needs_features:
            methods[FEATURES] = DataFeatures()
        return methods

    def build_request(self, context: SimulationContext, count: int) -> Request:
        return context.build_request(self.methods_by_index, self.target, count)


@dataclass(frozen=True, eq=False)
class Factorial:
    """The design of a study."""

    parts: Sequence[Part]
    model: Model
    scenarios: Mapping[Scenario, Labels]
    replications: int
    claims: Sequence[EstimatorClaim]

    def get_stream(self, seed: int, scenario: Scenario) -> Stream:
        return Stream(seed, self.model, scenario, STREAM)

    def list_labels(self) -> list[Labels]:
        """Return the factors of each scenario, crossed with the method parameters."""
        combinations = {tuple(variant.labels.items()): variant.labels for variant in self.parts[0].variants}
        return [labels | parameters for labels in self.scenarios.values() for parameters in combinations.values()]

    def find_scenario(self, factors: Mapping[str, Any]) -> Scenario:
        """Return the only scenario that has these factors. The method and the estimand do not affect a sample."""
        factors = {name: value for name, value in factors.items() if name not in ("method", "estimand")}
        selection = resolve_selection("the factors", factors, self.list_labels())
        matches = {}
        for scenario, labels in self.scenarios.items():
            if is_selected(labels, {name: accepted for name, accepted in selection.items() if name in labels}):
                matches[scenario] = labels
        first, *others = matches.values()
        if others:
            varying = [name for name in first if any(labels[name] != first[name] for labels in others)]
            raise UsageError(f"{len(matches)} scenarios match. Choose one by its {' and '.join(varying)}.")
        return next(iter(matches))

    def simulate(self, simulator: Simulator, settings: Settings) -> Cells:
        streams = [self.get_stream(settings.seed, scenario) for scenario in self.scenarios]
        contexts = [SimulationContext(simulator, stream, settings) for stream in streams]
        stop_reason = None
        clock = simulator.dispatcher.clock
        # With a time budget, all scenarios grow together, so that stopping early leaves none of them empty.
        counts = [2**k for k in range(2, self.replications.bit_length())] if settings.time_budget else []

        def report_progress(start: int, stop: int, share: float, seconds_left: float) -> None:
            clock.announce((start + share * (stop - start)) / self.replications, seconds_left)

        distortions: dict[Scenario, str] = {}
        try:
            simulator.dispatcher.clock = replace(clock, announce=partial(report_progress, 0, 0))
            with suppress(ModelError):  # The simulation records a generator's errors as failed fits.
                require_repeatable(contexts[0])
            distortions = self._check_precision(simulator, streams)
            simulator.prepare_store([part.build_request(x, self.replications) for x in contexts for part in self.parts])
            for part in self.parts:
                self._run_preflight(part, contexts[0])
            for done, count in pairwise([0, *counts, self.replications]):
                simulator.dispatcher.clock = replace(clock, announce=partial(report_progress, done, count))
                simulator.fill([part.build_request(x, count) for x in contexts for part in self.parts])
        except DeadlineExceededError:
            stop_reason = StopReason.OUT_OF_TIME
        except KeyboardInterrupt:
            stop_reason = StopReason.INTERRUPTED
        tables: list[tuple[Part, Replications]] = []
        for context in contexts:
            with suppress(DeadlineExceededError):
                tables += [(part, table) for part in self.parts if (table := self._get_table(part, context))]
        # One set of names for the whole study, so that its methods stay side by side.
        names = next((fits.names for _, table in tables for fits in table.fits.values() if fits.names), ())
        cells = [
            replace(cell, distortion=distortions.get(table.scenario, ""))
            for part, table in tables
            for cell in self._split_table(part, table, names or part.target.names)
        ]
        is_complete = len(cells) == len(contexts) * sum(len(x.variants) * len(x.target.names) for x in self.parts)
        if not is_complete and not stop_reason:
            stop_reason = StopReason.OUT_OF_TIME
        simulator.dispatcher.clock = replace(clock, announce=partial(report_progress, *[self.replications] * 2))
        return Cells(cells, stop_reason=stop_reason)

    def _check_precision(self, simulator: Simulator, streams: Sequence[Stream]) -> dict[Scenario, str]:
        """Raise UsageError if a scenario's data lose their spread. Return the distortions that bear on the claims."""
        distortions = {}
        for stream in streams:
            with suppress(ModelError):
                if description := simulator.derive(Stream.detect_lost_spread, stream):
                    raise UsageError(f"At {stream.scenario}, {description}.")
                if self.claims:
                    distortions[stream.scenario] = simulator.derive(Stream.detect_distortion, stream)
        return distortions

    def _run_preflight(self, part: Part, context: SimulationContext) -> None:
        count = min(MAX_PREFLIGHT_CALLS, self.replications)
        first = context.simulator.get_fits(part.build_request(context, count))
        available_columns: set[str] = set()
        for variant, fits in zip(part.variants, first, strict=False):
            outputs = _remove_measures(fits, part.measures)
            require_readable(outputs, variant.name, count == MAX_PREFLIGHT_CALLS)
            reject_estimated_known_parameters(variant.method, outputs, context)
            if not part.target and outputs.columns and "pvalue" not in outputs.columns:
                raise UsageError(f"{GIVE_TARGET} If {variant.name} returns a p-value, set returns='p-value'.")
            available_columns.update(outputs.columns or OUTPUTS)
        for measure in part.measures:
            causes = [
                cause for fits in first[: len(part.variants)] for cause in fits.incidents.get(measure.key, [None])
            ]
            if all(causes):
                raise UsageError(f"On the first {count} fits of every method, the measure {measure.name} {causes[0]}.")
        claims = [] if part.expectation else [x for x in self.claims if x.name in CLAIMS]
        for claim in claims:
            if missing := [column for column in claim.columns if column not in available_columns]:
                raise build_missing_column_error(claim.name, COLUMNS[missing[0]], "each method")

    def _get_table(self, part: Part, context: SimulationContext) -> Replications | None:
        count = context.simulator.count_cached_fits(part.build_request(context, self.replications))
        if not count:
            return None
        try:
            return run_steps(context.get_table(part.methods_by_index, part.target, count), context.simulator)
        except ModelError as fault:
            raise UsageError(f"At {context.scenario}, {fault}.") from None

    def _split_table(self, part: Part, table: Replications, names: Sequence[str]) -> Iterator[Cell]:
        """Split one scenario's table into a cell for each combination of method parameters, estimand and method."""
        expectation = part.expectation.name if part.expectation else ""
        if expectation:
            names = [expectation]
        elif len(self.parts) == 1 and len(names) <= 1:
            names = [""]  # A study's only estimand needs no column.
        all_fits = {variant: table.fits[str(index)] for index, variant in enumerate(part.variants)}
        if part.needs_features:
            all_fits = {variant: add_data_ranks(fits, table.fits[FEATURES]) for variant, fits in all_fits.items()}
        for variants in grouped(part.variants, lambda variant: tuple(variant.labels.values())).values():
            for index, estimand in enumerate(names):
                labels = self.scenarios[table.scenario] | variants[0].labels
                if estimand:
                    labels["estimand"] = estimand
                shared = select_estimand(replace(table, scenario=Scenario.of(None, labels), fits={}), index)
                for variant in variants:
                    fits = all_fits[variant]
                    outputs = _remove_measures(fits, part.measures)
                    if not part.target:
                        outputs = replace(outputs, columns={x: y for x, y in outputs.columns.items() if x == "pvalue"})
                    selected = select_estimand(replace(table, fits={ESTIMATOR: outputs}, truth=None), index)
                    yield Cell(
                        variant.name,
                        replace(shared, fits=selected.fits),
                        table.numbers,
                        expectation,
                        measures={x.name: fits.column(x.key)[:, 0] for x in part.measures},
                        measure_errors={
                            x.name: fits.incidents[x.key] for x in part.measures if x.key in fits.incidents
                        },
                        source=CellSource(table.scenario, variant.method, index),
                    )


def _remove_measures(fits: Fits, measures: Sequence[UserMeasure]) -> Fits:
    keys = {measure.key for measure in measures}
    columns = {name: column for name, column in fits.columns.items() if name not in keys}
    incidents = {kind: causes for kind, causes in fits.incidents.items() if kind not in keys}
    return replace(fits, columns=columns, incidents=incidents)
