"""Record which scipy function made a result, and with what arguments, where the result omits them.

A BootstrapResult has no confidence level, a LinregressResult has no sample size, and a SignificanceResult may hold a
correlation or a test statistic. `sys.monitoring` reports the returns of these few functions, so scipy is not patched
and no other code is slowed.
"""

import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from threading import Lock
from types import CodeType
from typing import Any

import numpy as np
from cachetools import LRUCache
lazy from scipy import stats


@dataclass(frozen=True)
class ScipyCall:
    """The values that one call's result omits. It has none for a function whose `statistic` is an estimate."""

    level: float = np.nan
    sample_size: float = np.nan


_RECORDERS: dict[str, Callable[[Mapping[str, Any]], ScipyCall]] = {
    "bootstrap": lambda arguments: ScipyCall(level=float(arguments["confidence_level"])),
    "theilslopes": lambda arguments: ScipyCall(level=max(arguments["alpha"], 1 - arguments["alpha"])),
    "linregress": lambda arguments: ScipyCall(sample_size=np.shape(arguments["x"])[-1]),
    "spearmanrho": lambda arguments: ScipyCall(),
    "chatterjeexi": lambda arguments: ScipyCall(),
}
_TOOL_IDS = (4, 3)
"""The ids that sys.monitoring does not reserve for debuggers, coverage tools, profilers and optimizers."""
_recent_calls: LRUCache[bytes, ScipyCall] = LRUCache(maxsize=4096)
_lock = Lock()


@cache
def start_recording() -> None:
    """Start to record calls in this process. If other tools hold both ids, `find_call` returns None."""
    monitoring = sys.monitoring
    with _lock:
        tool_id = next((x for x in _TOOL_IDS if monitoring.get_tool(x) in (None, __name__)), None)
        if tool_id is None or monitoring.get_tool(tool_id):
            return
        monitoring.use_tool_id(tool_id, __name__)
        monitoring.register_callback(tool_id, monitoring.events.PY_RETURN, _record_return)
        for name in _RECORDERS:
            code = inspect.unwrap(getattr(stats, name)).__code__
            monitoring.set_local_events(tool_id, code, monitoring.events.PY_RETURN)


def find_call(result: Any) -> ScipyCall | None:
    """Return the recent call that made `result`, if it was recorded."""
    with _lock:
        return _recent_calls.get(_make_key(result))


def _record_return(code: CodeType, offset: int, result: Any) -> None:
    # The caller's code must not see an error from here, as it could with an array that numpy cannot convert.
    try:
        call = _RECORDERS[code.co_name](sys._getframe(1).f_locals)
        key = _make_key(result)
    except Exception:
        return
    with _lock:
        _recent_calls[key] = call


def _make_key(result: Any) -> bytes:
    """Identify a result by value, because scipy's decorators rebuild the object that the function returned."""
    fields = getattr(result, "confidence_interval", result)
    return b"".join(np.ravel(np.asarray(field, float))[:1].tobytes() for field in fields)
