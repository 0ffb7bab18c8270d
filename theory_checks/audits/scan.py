"""Scan the ranges with a few replications at each of many points, and choose the points to test in full.

The first rounds spread their points evenly, and only they give bounds and curves. Later rounds return to the worst
windows. Only an error in the scan is a verdict.
benchmarks/calibration/ranges.py measures what these constants find.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
from scipy.stats import qmc

from theory_checks.arrays import Array
from theory_checks.audits.evaluation import ScenarioEvaluator
from theory_checks.audits.search import build_scenario, get_axes
from theory_checks.claims.figures import round_values
from theory_checks.errors import ModelError, NotApplicableError
from theory_checks.inference.effects import MIN_INTERVAL_REPLICATIONS, Effect, Outcome, ScenarioResult
from theory_checks.inference.scan import ScanTable, Score, Window, select_distinct_windows
from theory_checks.replications import Scenario
from theory_checks.simulation.context import Steps, run_together
from theory_checks.simulation.simulator import ReplicationError
from theory_reports.document import Figure, Series

_POINTS_PER_SEARCH_POINT = 10
"""The default of 25 gives 256 points, as the count is raised to a power of 2."""
_FIRST_ROUND_POINTS = 4
_PLANNED_ROUND_POINTS = 32
"""Hypothesis's points join the scan once it has so many, so that a defect everywhere does not pay for them."""
_REPLICATIONS_PER_POINT = 50
_REPLICATIONS_PER_UNSCORED_POINT = 12
"""For a claim whose evidence cannot be pooled. Each point then shows only a gross defect."""
_MAX_OBSERVATIONS = 100_000_000
_REFINEMENT_ROUNDS = ((16, 85), (8, 140), (4, 250), (2, 250))
"""The number of windows, and the replications at each of their new points."""
_POINTS_PER_WINDOW = 4
_SUSPECT_WINDOW_Z = 3.5
"""The adjusted z at which a window is tested at once. A sound estimator reaches it in about one audit in 20."""
_SUSPECT_POINT_Z = 5.0
_NARROWING_Z = 3.0
_PARTS_PER_WINDOW = 4
_MAX_SUSPECTS_PER_ROUND = 3
_EVERYWHERE_PART_COUNT = 2
"""A defect counts as present everywhere once it shows in both halves of every axis."""
_MIN_REGION_POINTS = 16


@dataclass(frozen=True)
class _Point:
    scenario: Scenario
    position: Array
    scores: Sequence[Score] = ()
    is_suspect: bool = False
    """It broke, or looks wrong by itself."""


@dataclass(frozen=True)
class Suspects:
    scenarios: list[Scenario] = field(default_factory=list)
    is_defect_everywhere: bool = False
    """The pooled evidence suspects the whole range, so the first scenario needs no search of its own."""


class RangeScan:
    def __init__(self, evaluator: ScenarioEvaluator, planned: Sequence[Scenario]) -> None:
        self._evaluator = evaluator
        self._check = evaluator.check
        self._claim = self._check.claim.get_scan_claim()
        self._planned = list(planned)
        self._axes = get_axes(self._check)
        self._varying = [index for index, axis in enumerate(self._axes) if len(axis.values) > 1]
        settings = evaluator.settings
        size = _REPLICATIONS_PER_POINT if self._claim.has_scores else _REPLICATIONS_PER_UNSCORED_POINT
        self._size = min(size, settings.max_calls)
        max_count = max(_MAX_OBSERVATIONS // (self._size * int(self._check.sizes.high)), 1)
        count = min(_POINTS_PER_SEARCH_POINT * settings.point_count, max_count)
        if not any(axis.is_range for axis in self._axes):
            count = min(count, len(planned))
        self._point_count = max(2 ** (count - 1).bit_length(), _FIRST_ROUND_POINTS)
        rng = np.random.default_rng([settings.seed % 2**64, self._point_count])
        # Every power of 2 of these points has one in each of as many equal parts of each axis.
        self._positions = qmc.Sobol(len(self._varying), rng=rng).random(self._point_count)
        self._even_points: list[_Point] = []
        self._other_points: list[_Point] = []
        self._rounds = list(_REFINEMENT_ROUNDS if self._claim.has_scores else ())
        self._was_stopped = False
        self._errors: list[ReplicationError | ScenarioResult] = []

    @property
    def is_spread(self) -> bool:
        return self._was_stopped or len(self._even_points) == self._point_count

    @property
    def is_finished(self) -> bool:
        return self._was_stopped or (self.is_spread and not self._rounds)

    @property
    def has_pooled_evidence(self) -> bool:
        return not self._was_stopped and any(point.scores for point in self._even_points)

    def count_remaining_calls(self) -> int:
        if self._was_stopped:
            return 0
        spread_calls = (self._point_count - len(self._even_points)) * self._size
        return spread_calls + sum(count * _POINTS_PER_WINDOW * self._scale_size(size) for count, size in self._rounds)

    def run_round(self) -> Steps[Suspects]:
        """Add a round of points, and return the scenarios that should now be tested in full."""
        try:
            new_points = yield from (self._refine() if self.is_spread else self._spread())
        except ReplicationError as hang:
            self._was_stopped = True
            self._errors.append(hang)
            return Suspects([hang.stream.scenario])
        suspects = [point.scenario for point in new_points if point.is_suspect][:_MAX_SUSPECTS_PER_ROUND]
        if suspects and self._claim.has_scores:  # They broke. If the simplest does too, it is the one to report.
            suspects.insert(0, self._planned[0])
        points = [point for point in (*self._even_points, *self._other_points) if point.scores]
        if not (table := _build_table(points)):
            self._rounds = []
            return Suspects(suspects)
        windows = table.rank_windows()
        widest = max(windows, key=lambda window: window.adjusted_z)
        if widest.adjusted_z > _SUSPECT_WINDOW_Z or self.is_finished:
            window = widest if widest.adjusted_z > _SUSPECT_WINDOW_Z else windows[0]
            located = [self._locate_defect(table, points, each) for each in _add_worst_part(window, windows)]
            is_everywhere = window.width == 1 and window.z > _SUSPECT_WINDOW_Z
            return Suspects([*located, *suspects, *_find_outlying_point(table, points)], is_everywhere)
        return Suspects([*suspects, *_find_outlying_point(table, points)])

    def is_region_resolved(self, effect: Effect | None) -> bool:
        """After a failure with this effect: whether more points would add nothing to its region."""
        match = self._match_effect(effect)
        if self.is_spread or match is None:
            return True
        # Batches are cheap, and a full scan gives a better curve.
        if self._evaluator.log.had_batches or len(self._even_points) < _MIN_REGION_POINTS:
            return False
        table, score_index, sign = match
        return table.is_defect_everywhere(score_index, sign, _EVERYWHERE_PART_COUNT)

    def find_region(self, effect: Effect | None) -> dict[str, tuple[Any, Any]] | None:
        """Return the interval of each numeric axis within which the effect was seen. None if the scan cannot tell."""
        if not (match := self._match_effect(effect)):
            return None
        table, score_index, sign = match
        intervals = table.find_region(score_index, sign)
        is_unbounded = all(interval == (0, 1) for interval in intervals)
        if is_unbounded and not table.is_defect_everywhere(score_index, sign, _EVERYWHERE_PART_COUNT):
            return None
        region = {}
        for index, interval in zip(self._varying, intervals, strict=True):
            if self._axes[index].is_numeric:
                low, high = map(self._axes[index].get_quantile, interval)
                region[self._get_name(index)] = low, high
        return region

    def build_error_result(self) -> ScenarioResult | None:
        """Return the first crash, hang or failed fit. It may be too rare to recur when its scenario is tested."""
        if not self._errors:
            return None
        error = self._errors[0]
        result = self._evaluator.build_crash_result(error) if isinstance(error, ReplicationError) else error
        return replace(result, sample=None)  # A sample's address does not record a scan's chunk size.

    def describe_bound(self) -> str:
        table = _build_table(self._even_points)
        return table.describe_bound() if table else ""

    def build_figures(self, effect: Effect | None) -> list[Figure]:
        """Return a curve along each range, of this effect or else of the worst."""
        table = _build_table(self._even_points)
        if not table or len(table.counts) < _MIN_REGION_POINTS:
            return []
        match = self._match_effect(effect)
        score_index = match[1] if match else table.rank_windows()[0].score_index
        ranges = [(column, index) for column, index in enumerate(self._varying) if self._axes[index].is_range]
        return [self._build_figure(table, score_index, column, index) for column, index in ranges]

    def _spread(self) -> Steps[list[_Point]]:
        """Double the evenly spread points."""
        start = len(self._even_points)
        stop = max(2 * start, _FIRST_ROUND_POINTS)
        candidates = [self._create_point(position) for position in self._positions[start:stop]]
        if stop == min(_PLANNED_ROUND_POINTS, self._point_count):
            candidates += [_Point(scenario, self._get_position(scenario)) for scenario in self._planned]
        points = yield from self._measure_points(candidates, self._size, len(self._even_points))
        self._even_points += points[: stop - start]
        self._other_points += points[stop - start :]
        return points

    def _refine(self) -> Steps[list[_Point]]:
        window_count, size = self._rounds[0]
        table = _build_table([*self._even_points, *self._other_points])
        assert table
        rng = np.random.default_rng([self._evaluator.settings.seed % 2**64, window_count])
        candidates: list[_Point] = []
        for window in select_distinct_windows(table.rank_windows(), window_count):
            positions = qmc.LatinHypercube(len(self._varying), rng=rng).random(_POINTS_PER_WINDOW)
            positions[:, window.axis] = window.low + window.width * positions[:, window.axis]
            candidates += map(self._create_point, positions)
        first_index = len(self._even_points) + len(self._other_points)
        points = yield from self._measure_points(candidates, self._scale_size(size), first_index)
        self._other_points += points
        del self._rounds[0]
        return points

    def _scale_size(self, size: int) -> int:
        """Refinement keeps its share of a scan that has fewer or more points than by default."""
        scaled = size * self._point_count // 256
        return min(max(scaled, MIN_INTERVAL_REPLICATIONS), self._evaluator.settings.max_calls)

    def _measure_points(self, points: list[_Point], size: int, first_index: int) -> Steps[list[_Point]]:
        # Points may share a scenario, so each has its own stream.
        steps = [self._measure_point(point, size, f"scan-{index}") for index, point in enumerate(points, first_index)]
        return (yield from run_together(steps))

    def _measure_point(self, point: _Point, size: int, stream_name: str) -> Steps[_Point]:
        context = self._evaluator.create_context(point.scenario).with_schedule(fixed_replication_count=size)
        if not self._claim.has_scores:
            result = yield from self._evaluator.evaluate(context, self._claim)
            has_failed = result.outcome in (Outcome.ERROR, Outcome.SUSPECT)
            return replace(point, is_suspect=has_failed or any(effect.hints_at_defect for effect in result.effects))
        try:
            claim = yield from context.bind(self._claim)
            fresh = context.with_fresh_data(stream_name).with_stream(first_chunk_size=size)
            look = yield from fresh.get_look(claim, size)
        except NotApplicableError:
            return point
        except ModelError:
            return replace(point, is_suspect=True)
        except ReplicationError as error:
            self._errors.append(error)
            return replace(point, is_suspect=True)
        if look.failure and not context.settings.allow_failures:
            self._errors.append(ScenarioResult(point.scenario, Outcome.ERROR, look.describe_failure(), size))
        scores = claim.compute_scores(look) if len(look.table) >= MIN_INTERVAL_REPLICATIONS else ()
        return replace(point, scores=scores, is_suspect=look.has_excess_failures(context.level))

    def _locate_defect(self, table: ScanTable, points: list[_Point], window: Window) -> Scenario:
        """Return the window's centre. Each other coordinate is the simplest, unless the defect depends on it too."""
        coordinates = [axis.simplest for axis in self._axes]
        included = np.ones(len(points), bool)
        used_axes = set()
        while window.width < 1:
            index = self._varying[window.axis]
            coordinates[index] = self._axes[index].get_quantile((window.low + window.high) / 2)
            included &= table.select_points(window.axis, window.low, window.high)
            used_axes.add(window.axis)
            others = [other for other in table.rank_windows(included) if other.axis not in used_axes]
            if not others:
                break
            narrower = max(others, key=lambda other: other.adjusted_z)
            inside = table.select_points(narrower.axis, narrower.low, narrower.high)
            if table.compute_contrast(included & inside, included & ~inside, *narrower[3:5]) < _NARROWING_Z:
                break
            window = narrower
        # Code often treats odd and even n differently, as for a median.
        has_other_parity = np.array([(point.scenario.n - coordinates[0]) % 2 == 1 for point in points])
        groups = included & has_other_parity, included & ~has_other_parity
        if table.compute_contrast(*groups, window.score_index, window.sign) > _NARROWING_Z:
            sizes = {point.scenario.n for point, is_other in zip(points, groups[0], strict=True) if is_other}
            coordinates[0] = min(sizes, key=lambda n: abs(n - coordinates[0]))
        return build_scenario(self._check, tuple(coordinates))

    def _match_effect(self, effect: Effect | None) -> tuple[ScanTable, int, int] | None:
        """Return the table, the index of the score that measures this effect, and the effect's sign."""
        table = _build_table([*self._even_points, *self._other_points])
        keys = [(score.name, score.component) for score in table.scores] if table else []
        if not table or not effect or (effect.name, effect.component) not in keys:
            return None
        return table, keys.index((effect.name, effect.component)), 1 if effect.size.value > 0 else -1

    def _create_point(self, position: Array) -> _Point:
        coordinates = [axis.simplest for axis in self._axes]
        for index, fraction in zip(self._varying, position, strict=True):
            coordinates[index] = self._axes[index].get_quantile(fraction)
        return _Point(build_scenario(self._check, tuple(coordinates)), position)

    def _get_position(self, scenario: Scenario) -> Array:
        coordinates = [scenario.n, *self._check.model.coordinates(scenario.theta).values()]
        return np.array([self._axes[index].get_fraction(coordinates[index]) for index in self._varying])

    def _get_name(self, index: int) -> str:
        return ["n", *self._check.model.axes][index]

    def _build_figure(self, table: ScanTable, score_index: int, column: int, index: int) -> Figure:
        axis = self._axes[index]
        name = self._get_name(index)
        score = table.scores[score_index]
        quantity, ideal = score.ideal or (f"{score.name} ({score.unit})" if score.unit else score.name, 0.0)
        centres, *curves = table.compute_curve(column, score_index)
        x = round_values(np.array([axis.get_quantile(centre) for centre in centres]))
        values, lows, highs = (round_values(ideal + curve) for curve in curves)
        subject = f" of {score.component}" if score.component else ""
        return Figure(
            id=f"scan:{name}",
            title=f"The {quantity}{subject} against {name}",
            caption=f"Averaged over the other ranges, from {table.counts.sum():,} samples, with a 95% band.",
            x_label=name,
            y_label=quantity[0].upper() + quantity[1:],
            log_x=axis.low > 0 and axis.high >= 10 * axis.low,
            series=[
                Series(label="95% band", mark="band", x=x, y=lows, upper=highs),
                Series(label=quantity, mark="line", x=x, y=values),
                Series(label="claimed", mark="exact", x=[x[0], x[-1]], y=[ideal, ideal]),
            ],
        )


def _build_table(points: Sequence[_Point]) -> ScanTable | None:
    scored = [point for point in points if point.scores]
    if not scored:
        return None
    return ScanTable.from_scores([point.position for point in scored], [point.scores for point in scored])


def _add_worst_part(window: Window, ranked_windows: list[Window]) -> list[Window]:
    """A window may span two defects, with its centre between them. So a plain one is followed by its worst part."""
    if window.width == 1 or window.z < _NARROWING_Z:
        return [window]
    parts = (x for x in ranked_windows if x.width <= window.width / _PARTS_PER_WINDOW and window.overlaps(x))
    return [window, *islice(parts, 1)]


def _find_outlying_point(table: ScanTable, points: list[_Point]) -> list[Scenario]:
    """A defect may be confined to a special value, such as 0 or the end of a range."""
    z, _, _ = table.compute_z(np.eye(len(points), dtype=bool))
    return [points[int(z.argmax())].scenario] if z.max() > _SUSPECT_POINT_Z else []
