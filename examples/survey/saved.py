"""The folder of saved reports, read as plain JSON."""

import argparse
import json
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from pathlib import Path


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], help="names of audits, which may hold wildcards")
    parser.add_argument("--out", type=Path, default=Path("theory-report/survey"))
    return parser


def matching(names: Collection[str], patterns: list[str]) -> list[str]:
    if chosen := [name for pattern in patterns for name in names if fnmatchcase(name, pattern)]:
        return list(dict.fromkeys(chosen))
    raise SystemExit(f"Nothing matches. The names are {', '.join(names)}.")


def results(folder: Path) -> list[dict]:
    path = folder / "results.json"
    return json.loads(path.read_text(encoding="utf-8"))["results"] if path.exists() else []


def confirmation(folder: Path, result: dict) -> Path:
    return folder / f"confirmed-{result['claim']}.txt"


def confirm_failures(description: str, names: Collection[str], confirm: Callable[[Path, dict], str | None]) -> None:
    """Exit with status 1 if a failure is not found again."""
    options, missed = parser_for(description).parse_args(), False
    for name in matching(names, options.patterns):
        for result in (x for x in results(options.out / name) if x["verdict"] == "fail"):
            path = confirmation(options.out / name, result)
            evidence = path.read_text(encoding="utf-8") if path.exists() else confirm(options.out / name, result)
            if evidence:
                path.write_text(evidence, encoding="utf-8")
            missed |= not evidence
            print(f"{result['id']}: {evidence or 'NOT CONFIRMED'}", flush=True)
    raise SystemExit(missed)
