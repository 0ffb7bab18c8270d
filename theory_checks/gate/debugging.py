"""Hand a failing sample to a file or to a debugger."""

import bdb
import io
import pdb
from pathlib import Path
from typing import Any

import numpy as np

from theory_checks.checks import Check, Plan
from theory_checks.errors import UsageError
from theory_checks.gate.samples import draw_sample, get_sample_address, get_stream
from theory_checks.introspection import describe_exception, get_function_name
from theory_checks.methods.calls import RandomStateManager, create_estimator_rng
from theory_checks.methods.reducing import get_arguments
from theory_checks.theorems.spec import TheoremCheck
from theory_reports.document import Result
from theory_reports.failures import show_messages
from theory_reports.formatting import plain
from theory_reports.storage import write_atomically

_WRITERS: dict[str, Any] = {
    ".npy": lambda file, arrays: np.save(file, arrays[0], allow_pickle=False),
    ".npz": lambda file, arrays: np.savez(file, *arrays),
    ".csv": lambda file, arrays: np.savetxt(file, np.column_stack(arrays), fmt="%.17g", delimiter=","),
}


def save_sample(plan: Plan, result: Result, path: Path) -> str:
    """Write the result's sample to a file, and return a description of it."""
    parts = get_arguments(_draw_failing_sample(plan, result))
    if path.suffix not in _WRITERS:
        raise UsageError(f"Cannot save a sample as {path.name}. End the name in {', '.join(_WRITERS)}.")
    if path.suffix == ".npy" and len(parts) > 1:
        raise UsageError(f"The sample has {len(parts)} arrays, and a .npy file holds one. Use .npz.")
    try:
        _WRITERS[path.suffix](content := io.BytesIO(), [np.asarray(part) for part in parts])
        write_atomically(path, content.getvalue())
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(f"Cannot save the sample as {path.name}: {describe_exception(error)}.") from None
    return _describe_sample(result)


def debug_sample(plan: Plan, result: Result) -> None:
    """Stop just before the estimator is called on the sample."""
    [check] = plan.checks
    address = get_sample_address(result)
    sample = _draw_failing_sample(plan, result)
    estimator = _get_estimator(plan, check)
    header = plain(f"`sample` is {_describe_sample(result)}.")
    header += f" `step` enters {get_function_name(estimator)}; `continue` runs it." if callable(estimator) else ""
    arguments = tuple(x.copy() if isinstance(x, np.ndarray) else x for x in get_arguments(sample))
    key = get_stream(check, plan.settings.seed, address).key
    RandomStateManager(estimator).seed(key, address.replication)
    takes_rng = getattr(getattr(getattr(check, "claim", None), "estimator", None), "takes_rng", False)
    options = {"rng": create_estimator_rng(key, address.replication)} if takes_rng else {}
    try:
        pdb.set_trace(header=header)
        print(estimator(*arguments, **options) if callable(estimator) else sample)
    except bdb.BdbQuit:
        pass
    except Exception as error:
        print(show_messages(describe_exception(error)))
        pdb.post_mortem(error.__traceback__)


def _get_estimator(plan: Plan, check: Check) -> Any:
    """Return the user's function that `check` calls, or None if it calls only bundled code."""
    if isinstance(check, TheoremCheck):
        return next((function for name, function in plan.estimators.items() if name in check.replaced_names), None)
    return plan.estimators.get(check.estimator) or next(iter(plan.estimators.values()), None)


def _draw_failing_sample(plan: Plan, result: Result) -> Any:
    return draw_sample(plan.checks[0], plan.settings.seed, get_sample_address(result))


def _describe_sample(result: Result) -> str:
    point = get_sample_address(result).point
    return f"the failing sample, at {point}" if result.sample else f"a sample at the counterexample, {point}"
