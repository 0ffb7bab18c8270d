"""The user's own modules, as opposed to installed ones, and the files behind them."""

import hashlib
import importlib.util
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib.machinery import EXTENSION_SUFFIXES, all_suffixes
from pathlib import Path

from theory_checks.introspection import get_package_name, is_installed

OWN_PACKAGES = ("theory_checks", "theory_estimators", "theory_reports")
_IMPORTS = re.compile(
    rb"""\bfrom\s+(\w+)[\w.]*\s+import\b|^[ \t]*(?:lazy[ \t]+)?import[ \t]+([\w., \t]+)|import_module\(["'](\w+)""",
    re.M,
)


def places(module: str) -> list[str]:
    """The file of a module, or the folders of a package. Nothing is imported."""
    if loaded := sys.modules.get(module):
        found = vars(loaded).get("__path__") or [vars(loaded).get("__file__")]
        return [place for place in found if place]
    with suppress(ImportError, ValueError):
        if "." not in module and (spec := importlib.util.find_spec(module)):
            return list(spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else []))
    return []


def is_local(module: str) -> bool:
    """Whether it is the user's own module, which can change without anything being installed."""
    if get_package_name(module) in OWN_PACKAGES:
        return False
    return module == "__main__" or not all(map(is_installed, places(module)))


def is_compiled(module: str) -> bool:
    return any(path.endswith(tuple(EXTENSION_SUFFIXES)) for path in places(module))


def list_code_files(module: str) -> list[Path]:
    suffixes = tuple(suffix for suffix in all_suffixes() if suffix != ".pyc")
    files = (file for place in map(Path, places(module)) for file in (sorted(place.rglob("*")) or [place]))
    return [file for file in files if file.name.endswith(suffixes) and file.is_file()]


def compute_source_digest(module: str) -> str:
    return _digest(list_code_files(module))


def compute_local_digests(modules: Iterable[str]) -> dict[str, str]:
    """A digest of each local package among these, and of those that they import in turn.

    A script is left out: it holds the call too, and a new time budget there is no change to the estimator.
    """
    waiting = {name for module in modules for name in (module, get_package_name(module))}
    seen, digests = {"__main__"}, {}
    while waiting := waiting - seen:
        seen.add(name := waiting.pop())
        if is_local(name):
            digests[name] = _digest(files := list_code_files(name))
            matches = (x for file in files if file.suffix == ".py" for x in _IMPORTS.findall(file.read_bytes()))
            waiting |= {word.decode() for match in matches for word in re.findall(rb"\w+", b" ".join(match))}
    return dict(sorted(digests.items()))


def compute_installed_digest() -> str:
    """RECORD lists a distribution's files with their hashes, so this sees a reinstall at the same version too."""
    folders = sorted({folder for entry in sys.path for folder in Path(entry).glob("*.*-info")})
    return _digest(file for folder in folders for file in (folder / "RECORD", folder / "PKG-INFO") if file.is_file())


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)).hexdigest()
