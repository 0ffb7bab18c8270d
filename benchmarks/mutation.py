"""Mutate a copy of theory_estimators with cosmic-ray's operators, and count the mutants that `verify` kills.

python benchmarks/mutation.py [--sample 1000] [--seed 0]

It needs the `bench` extra, and a system that can fork.
"""

import ast
import importlib
import multiprocessing
import os
import random
import shutil
import signal
import sys
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
from cosmic_ray import plugins
from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from mutation_probes import numbers, probes
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

from theory_checks.audits.runner import CheckRunner
from theory_checks.checks import AuditCheck
from theory_checks.inference.effects import Outcome
from theory_checks.settings import Settings
from theory_checks.simulation.simulator import Simulator
from theory_checks.simulation.workers.executor import InlineExecutor

LIBRARY = Path(__file__).parents[1] / "estimators" / "theory_estimators"
THRESHOLD = 1e-5
"""A smaller relative change is within the accuracy of the numerical tools."""
PROBES = list(probes())
SETTINGS = Settings()


@dataclass(frozen=True)
class Mutant:
    path: Path
    line: int
    operator: Any
    occurrence: int


@dataclass(frozen=True)
class Baseline:
    """What a probe or a check does on the sound library."""

    output: Any
    seconds: float
    lines: dict[str, set[int]]


class TooSlow(BaseException):
    """Not an Exception, which the engine would report as the estimator's."""


def mutants_of(library: Path) -> Iterator[Mutant]:
    operators = [kind() for kind in map(plugins.get_operator, sorted(plugins.operator_names())) if not kind.arguments()]
    for path in sorted(library.rglob("*.py")):
        nodes = list(ast_nodes(get_ast(path.read_text("utf-8"))))
        for operator in operators:
            lines = [start[0] for node in nodes for start, _ in operator.mutation_positions(node)]
            yield from (Mutant(path, line, operator, occurrence) for occurrence, line in enumerate(lines))


def checks() -> list[AuditCheck]:
    return list(importlib.import_module("theory_checks.theorems.spec").VerificationSpec().build_plan(SETTINGS).checks)


def new_simulator() -> Simulator:
    return Simulator(InlineExecutor(), SETTINGS.call_timeout)


def passes(check: AuditCheck, simulator: Simulator) -> bool:
    """The verdict of `verify`, without the shrinking that follows a failure."""
    runner = CheckRunner(check, SETTINGS, simulator)
    while len(runner.state.searched) < len(runner.scenarios):
        simulator.fill(runner.requests)
        runner.advance()
        if any(result.outcome != Outcome.HOLDS for result in runner.state.conclusions):
            return False
    return True


def traced(library: Path, function: Callable[..., Any], *arguments: Any) -> Baseline:
    lines, prefix = defaultdict(set), str(library)

    def trace(frame: Any, event: str, argument: Any) -> Any:
        if not frame.f_code.co_filename.startswith(prefix):
            return None
        lines[frame.f_code.co_filename].add(frame.f_lineno)
        return trace

    began = time.process_time()
    sys.settrace(trace)
    output = function(*arguments)
    sys.settrace(None)
    return Baseline(output, time.process_time() - began, lines)


def reaching(mutant: Mutant, baselines: list[Baseline]) -> list[int]:
    """Those that run the mutated statement, or any line of its file if it is outside every function."""
    statements = (x for x in ast.walk(ast.parse(mutant.path.read_bytes())) if isinstance(x, ast.stmt))
    around = [x for x in statements if x.lineno <= mutant.line <= (x.end_lineno or 0)]
    in_function = any(isinstance(x, ast.FunctionDef) for x in around)
    span = range(around[-1].lineno, (around[-1].end_lineno or 0) + 1) if in_function else range(10**9)
    return [i for i, x in enumerate(baselines) if any(line in span for line in x.lines.get(str(mutant.path), ()))]


@contextmanager
def applied(mutant: Mutant) -> Iterator[str]:
    """Gives the mutated line."""
    source, status = mutant.path.read_text("utf-8"), mutant.path.stat()
    mutated = mutate_code(source, mutant.operator, mutant.occurrence)
    mutant.path.write_text(mutated, "utf-8")
    os.utime(mutant.path, (0, 0))  # so that the cached bytecode cannot pass for it
    yield mutated.splitlines()[mutant.line - 1].strip()
    mutant.path.write_text(source, "utf-8")
    os.utime(mutant.path, ns=(status.st_atime_ns, status.st_mtime_ns))


@contextmanager
def cpu_limit(baseline: Baseline) -> Iterator[None]:
    def interrupt(*_: Any) -> None:
        raise TooSlow

    signal.signal(signal.SIGPROF, interrupt)
    signal.setitimer(signal.ITIMER_PROF, 1 + 5 * baseline.seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def effect_on(baselines: dict[int, Baseline]) -> str:
    effect = "unchanged"
    for index, baseline in baselines.items():
        try:
            with cpu_limit(baseline):
                output = numbers(PROBES[index](importlib.import_module("theory_estimators")))
        except TooSlow:
            return "hung"
        except Exception:
            effect = "only raised"
            continue
        if output.shape != baseline.output.shape or not np.allclose(output, baseline.output, THRESHOLD, 0):
            return "changes"
    return effect


def fate(probed: dict[int, Baseline], checked: dict[int, Baseline]) -> tuple[str, int | None]:
    """What became of the mutant, and the check that killed it. A check that is too slow kills nothing."""
    sys.dont_write_bytecode = True
    try:
        importlib.import_module("theory_estimators")
    except Exception:
        return "only raised", None
    if (effect := effect_on(probed)) != "changes":
        return effect, None
    simulator, index = new_simulator(), None
    try:
        planned = checks()
        for index, baseline in checked.items():
            try:
                with cpu_limit(baseline):
                    if not passes(planned[index], simulator):
                        return "killed", index
            except TooSlow:
                simulator = new_simulator()
    except Exception:  # `verify` would stop with a traceback
        return "killed", index
    return "survived", None


def in_child(function: Callable[..., Any], *arguments: Any) -> Any:
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    child = context.Process(target=lambda: results.put(function(*arguments)))
    child.start()
    child.join()
    return ("crashed", None) if results.empty() else results.get()


def baselines_of(library: Path) -> tuple[list[Baseline], list[Baseline]]:
    """Leaves everything imported for the children, except the library and what holds on to it."""
    module = importlib.import_module("theory_estimators")
    assert Path(str(module.__file__)).parent == library
    probed = [traced(library, lambda probe: numbers(probe(module)), probe) for probe in PROBES]
    # A new simulator for each, or a check that reuses another's estimates would seem not to reach the library.
    checked = [traced(library, passes, check, new_simulator()) for check in checks()]
    if not all(x.output for x in checked):
        raise click.ClickException("`verify` does not pass on the sound library.")
    for name in list(sys.modules):
        if name.startswith(("theory_estimators", "theory_checks.theorems", "theory_checks.theorems.spec")):
            del sys.modules[name]
    return probed, checked


def tally(fates: Counter[str]) -> str:
    return f"{fates.total()} tried: " + ", ".join(f"{count} {name}" for name, count in fates.most_common())


def run(library: Path, mutants: list[Mutant]) -> Counter[str]:
    probed, checked = baselines_of(library)
    fates: Counter[str] = Counter()
    kills: Counter[tuple[Path, int | None]] = Counter()
    for mutant in mutants:
        order = sorted(reaching(mutant, checked), key=lambda i: checked[i].seconds / (1 + 5 * kills[mutant.path, i]))
        jobs = {i: probed[i] for i in reaching(mutant, probed)}, {i: checked[i] for i in order}
        with applied(mutant) as line:
            outcome, killer = in_child(fate, *jobs)
        fates[outcome] += 1
        kills[mutant.path, killer] += 1
        if outcome == "survived":
            click.echo(f"survived: {mutant.path.relative_to(library)}:{mutant.line}: {line}")
        if fates.total() % 50 == 0:
            click.echo(tally(fates), err=True)
    return fates


@click.command(help=__doc__)
@click.option("--sample", type=click.IntRange(1), help="Try this many mutants, drawn at random. [default: all]")
@click.option("--seed", default=0, show_default=True, help="Of the sample.")
def main(sample: int | None, seed: int) -> None:
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as folder, threadpool_limits(1):
        library = Path(shutil.copytree(LIBRARY, Path(folder, LIBRARY.name)))
        sys.path.insert(0, folder)
        mutants = list(mutants_of(library))
        random.Random(seed).shuffle(mutants)
        fates = run(library, mutants[:sample])
    click.echo(f"Of {len(mutants)} mutants, {tally(fates)}")
    if changed := fates["killed"] + fates["survived"]:
        low, high = binomtest(fates["killed"], changed).proportion_ci()
        click.echo(
            f"verify killed {fates['killed']} of the {changed} that change a number: "
            f"{fates['killed'] / changed:.1%} (95% interval {low:.1%} to {high:.1%})"
        )


if __name__ == "__main__":
    main()
