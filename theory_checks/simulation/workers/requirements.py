"""What another machine must have installed to give the same results as this one."""

import importlib
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from typing import Any, Self

from theory_checks.errors import UsageError
from theory_checks.introspection import describe_exception, get_package_name
from theory_checks.simulation import sources
from theory_checks.simulation.fingerprint import References
from theory_checks.simulation.workers.program import LoadError

_ALWAYS_COMPARED = ("theory_checks", "numpy", "scipy", "hypothesis", "statsmodels")


@dataclass(frozen=True)
class Requirements:
    versions: dict[str, str | None]
    source_digests: dict[str, str]
    """Of the user's packages, for comparison if the worker imports its own copies."""
    late_imports: list[str]
    """Modules imported inside functions. They are tried first, so that a missing one is not taken for a failed fit."""

    @classmethod
    def from_references(cls, references: Iterable[References]) -> Self:
        references = list(references)
        modules = {module for each in references for module in each.modules}
        late_imports = {module for each in references for module in each.late_imports}
        local_modules = set(filter(sources.is_local, modules))
        libraries = {*_ALWAYS_COMPARED, *map(get_package_name, modules - local_modules)} - {
            "",
            *sys.stdlib_module_names,
        }
        return cls(
            {name: _get_version(name) for name in sorted(libraries)},
            sources.compute_local_digests(local_modules),
            sorted(filter(sources.places, late_imports)),
        )

    def run_job(self, job: Callable[[], Any]) -> Any:
        """Run the job, or raise UsageError if this machine's libraries or modules differ from the caller's."""
        for name, expected in self.versions.items():
            if expected and (actual := _get_version(name)) and actual != expected:
                raise UsageError(f"A dask worker has {name} {actual}, and this host has {expected}. Make them equal.")
        try:
            for name in self.late_imports:
                importlib.import_module(name)
        except Exception as error:
            raise LoadError(None, describe_exception(error)) from None
        for name, digest in self.source_digests.items():
            if name in sys.modules and _get_source_digest(name) != digest:
                raise UsageError(f"A dask worker's copy of {name} differs from the one here. Make them equal.")
        return job()


@cache
def _get_version(package: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version("scikit-learn" if package == "sklearn" else package)
    return None


# Only a worker's child calls this, and it lives for one run.
_get_source_digest = cache(sources.compute_source_digest)
