"""What a results document records about how it was produced: the spec, each result's origin, and the provenance.

A stored spec is the part of a run's arguments that can be written as JSON. `replay` rebuilds the run from it, and each
result's shell command is derived from it. Nothing here identifies the machine or its user.
"""

import hashlib
import inspect
import platform
import shlex
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from importlib import metadata
from math import isfinite
from operator import not_
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, JsonValue, TypeAdapter, ValidationError

from theory_checks.errors import UsageError
from theory_reports.document import Document, Point, Provenance, Record
from theory_reports.output_directory import REPLAY_FOLDER

_LIBRARIES = ("theory-checks", "numpy", "scipy", "hypothesis", "statsmodels", "pandas", "scikit-learn")
_GIT_TIMEOUT_SECONDS = 5


class Range(Record):
    low: int | float
    high: int | float


type Values = Range | list[int | float]
type Constant = bool | int | float | str | None


class NonFinite(Record):
    """A float that strict JSON cannot represent."""

    non_finite: Literal["inf", "-inf", "nan"]


class StoredFamily(Record):
    """A `tc.iid` of a scipy.stats distribution."""

    name: str
    parameters: dict[str, Values]
    known: list[str]


class StoredDesign(Record):
    """The arguments that audits and studies share."""

    model: StoredFamily | str
    """A string is an import path."""
    target: str | int | float | None = None
    """A string that contains a colon is an import path."""
    n: Values
    """Empty if a study's scenarios give the sample sizes."""
    returns: str = "estimate"
    expectations: list[str]
    """The import paths of the claims that are not built in."""

    @property
    def target_path(self) -> str | None:
        return self.target if isinstance(self.target, str) and ":" in self.target else None

    def get_import_paths(self) -> list[str]:
        paths = [self.model, self.target_path, *self.expectations]
        return [path for path in paths if isinstance(path, str)]

    def format_arguments(self) -> list[str]:
        if isinstance(self.model, str):
            arguments = format_options(model=self.model)
        else:
            parameters = [f"{name}={_format_values(values)}" for name, values in self.model.parameters.items()]
            arguments = format_options(family=f"{self.model.name}({', '.join(parameters)})", known=self.model.known)
        arguments += format_options(target=self.target, n=_format_values(self.n) if self.n else None)
        if self.returns != "estimate":
            arguments += format_options(returns=self.returns)
        return arguments + format_options(claim=self.expectations)


class StoredAudit(Record):
    """The claims are not stored: they are those of the results, so a baseline can merge runs with different claims."""

    kind: Literal["audit"] = "audit"
    estimator: str
    keywords: dict[str, bool | int | float | str | NonFinite | None]
    reference: str | None = None
    design: StoredDesign

    @staticmethod
    def encode_keyword(value: Any) -> Any:
        if isinstance(value, float) and not isfinite(value):
            return NonFinite.model_validate({"non_finite": repr(value)})
        return value

    def decode_keywords(self) -> dict[str, Any]:
        return {name: float(x.non_finite) if isinstance(x, NonFinite) else x for name, x in self.keywords.items()}

    def get_import_paths(self) -> list[str]:
        return [*filter(None, [self.estimator, self.reference]), *self.design.get_import_paths()]

    def format_arguments(self, claim: str, check_id: str) -> list[str]:
        keywords = [f"{name}={value!r}" for name, value in self.decode_keywords().items()]
        options = format_options(kwarg=keywords, reference=self.reference, claim=claim)
        return [self.kind, self.estimator, *self.design.format_arguments(), *options]


class StoredStudy(Record):
    kind: Literal["study"] = "study"
    methods: dict[str, str]
    design: StoredDesign
    replications: int
    claims: list[str]
    reference: str | None = None
    null: float = 0.0
    scenarios: list[dict[str, Constant]] | None = Field(default=None, exclude_if=not_)
    method_parameters: dict[str, list[Constant]] = Field(default_factory=dict, exclude_if=not_)
    measures: dict[str, str] = Field(default_factory=dict, exclude_if=not_)
    """Import paths by name."""
    selections: dict[str, dict[str, list[Constant]]] = Field(default_factory=dict, exclude_if=not_)
    """By a claim's name or import path: the factors of the scenarios in which it is judged."""

    def get_import_paths(self) -> list[str]:
        return [*self.methods.values(), *self.measures.values(), *self.design.get_import_paths()]

    def get_claims(self) -> dict[str, Any]:
        """Return the argument `claims` of `tc.study`."""
        return {claim: self.selections.get(claim) for claim in [*self.design.expectations, *self.claims]}

    def format_arguments(self, claim: str, check_id: str) -> list[str]:
        methods = [f"{name}={path}" for name, path in self.methods.items()]
        expectations = format_claims({path: self.selections.get(path) for path in self.design.expectations})
        design = self.design.model_copy(update={"expectations": expectations})
        options = format_options(
            scenario=[format_keywords(row) for row in self.scenarios or ()],
            method_parameter=self.method_parameters,
            measure=self.measures,
            replications=self.replications,
            claim=format_claims({name: self.selections.get(name) for name in self.claims}),
            reference=self.reference,
            null=self.null or None,
        )
        return [self.kind, *methods, *design.format_arguments(), *options]


class StoredVerification(Record):
    kind: Literal["verify"] = "verify"
    use: dict[str, str]
    design: StoredDesign | None = Field(default=None, exclude_if=not_)
    """The user's model, if the run was not on the bundled families."""
    mle: str | None = Field(default=None, exclude_if=not_)

    def get_import_paths(self) -> list[str]:
        model_paths = self.design.get_import_paths() if self.design else []
        return [*self.use.values(), *filter(None, [self.mle]), *model_paths]

    def format_arguments(self, claim: str, check_id: str) -> list[str]:
        if self.design:
            return [self.kind, *self.design.format_arguments(), *format_options(mle=self.mle), "-k", claim]
        return [self.kind, *format_options(use=self.use), "-k", check_id]


type StoredSpec = StoredAudit | StoredStudy | StoredVerification


def load_spec(document: Document) -> StoredSpec | None:
    """Return the document's spec, or None if the run had arguments that could not be stored."""
    if (data := document.recipe.get("spec")) is None:
        return None
    try:
        return TypeAdapter[StoredSpec](Annotated[StoredSpec, Field(discriminator="kind")]).validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        location = ".".join(map(str, ["recipe", "spec", *first["loc"][1:]]))
        raise UsageError(f"The results file is damaged at {location}: {first['msg']}.") from None


class Replay(NamedTuple):
    """How to repeat a result: a shell command or, if there is none, keyword arguments for the same Python call."""

    command: str = ""
    keywords: str = ""


def format_command(arguments: list[str]) -> str:
    return shlex.join(["theory-checks", *arguments, "--out", REPLAY_FOLDER])


def format_keywords(keywords: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in keywords.items())


def format_claims(claims: Mapping[str, Any]) -> list[str]:
    """Format each claim with its factors, as in `power(effect=[0.5, 1])`."""
    return [f"{claim}({format_keywords(factors)})" if factors else claim for claim, factors in claims.items()]


def format_options(**options: Any) -> list[str]:
    """Format command-line options. None is omitted, and an option is repeated for each item of a list or a dict."""
    arguments = []
    for name, value in options.items():
        if isinstance(value, dict):
            value = [f"{key}={item}" for key, item in value.items()]
        for item in value if isinstance(value, list) else [value]:
            if item is not None:
                arguments += [f"--{name.replace('_', '-')}", str(item)]
    return arguments


CHOICES_PREFIX = "@"
"""In the text of a point, it marks a strategy's encoded choices."""


def format_point(point: Point) -> str:
    items = [f"n={point.n}"]
    for name, value in point.parameters.items():
        text = repr(value).removesuffix(".0") if isinstance(value, float) else value
        if name in point.choices:
            text = CHOICES_PREFIX + point.choices[name]
        items.append(f"{name}={text}")
    return ",".join(items)


def format_table_replay(command: str, table: Any, options: dict[str, Any]) -> Replay:
    """Describe how to repeat a command that reads `table`: a shell command for a file, and otherwise keywords."""
    options = {name: value for name, value in options.items() if value is not None and value != []}
    if not isinstance(table, str | PathLike):
        return Replay(keywords=format_keywords(options))
    file = make_relative_path(Path(table).expanduser().resolve(), Path.cwd().resolve())
    if file.startswith("-"):
        file = f"./{file}"
    if isinstance(options.get("claims"), dict):
        options["claims"] = format_claims(options["claims"])
    if "where" in options:
        options["where"] = [f"{name}={labels!r}" for name, labels in options["where"].items()]
    options = {"claim" if name == "claims" else name: value for name, value in options.items()}
    return Replay(format_command([command, file, *format_options(**options)]))


def make_relative_path(path: Path, directory: Path) -> str:
    """Return `path` relative to `directory`, or only its name if it is outside. Reports get published."""
    return path.relative_to(directory).as_posix() if path.is_relative_to(directory) else path.name


def _format_values(values: Values) -> str:
    if isinstance(values, Range):
        return f"{values.low!r}..{values.high!r}"
    return repr(values[0] if len(values) == 1 else values)


class Origin(Record):
    """The inputs of one result that the spec does not hold."""

    seed: int | None
    settings: dict[str, JsonValue]
    first_points: tuple[Point, ...] = ()
    draws: str | None = None
    """A digest of the samples at the counterexample. Two runs with the same digest saw the same data."""
    node: str | None = None
    """The file and the name that pytest collected, as file::name."""


def get_origin(document: Document, check_id: str) -> Origin:
    origins = document.recipe.get("origins", {})
    overrides = origins.get(check_id, {}) if isinstance(origins, dict) else None
    if isinstance(overrides, dict):
        with suppress(ValidationError):
            return Origin.model_validate({"seed": document.seed, "settings": document.settings, **overrides})
    raise UsageError(f"The results file is damaged in the recipe of {check_id!r}.")


def record_origins(document: Document, origins: dict[str, Origin]) -> Document:
    """Return the document with `origins` in its recipe. A seed or settings equal to the document's are omitted."""
    defaults = Origin(seed=document.seed, settings=document.settings).model_dump(mode="json")
    recorded: dict[str, Any] = {}
    for check_id, origin in origins.items():
        if overrides := {key: x for key, x in origin.model_dump(mode="json").items() if x != defaults[key]}:
            recorded[check_id] = overrides
    return document.model_copy(update={"recipe": document.recipe | {"origins": recorded}})


def collect_provenance(estimators: Mapping[str, Any] = frozendict()) -> Provenance:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return Provenance(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=versions,
        git_commit=_get_git_commit(),
        source_hashes={name: digest for name, function in estimators.items() if (digest := _hash_source(function))},
    )


def _hash_source(function: Any) -> str | None:
    """Return the SHA-256 of a function's or a package's source, or None if there is none, as for compiled code."""
    if inspect.ismodule(function):
        files = sorted(Path(function.__path__[0]).rglob("*.py"))
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    if isinstance(function, partial):
        function = function.func
    for candidate in (function, type(function)):
        with suppress(OSError, TypeError):
            return hashlib.sha256(inspect.getsource(candidate).encode()).hexdigest()
    if inspect.isfunction(function):
        return hashlib.sha256(function.__code__.co_code).hexdigest()
    return None


def _get_git_commit() -> str | None:
    command = ["git", "rev-parse", "HEAD"]
    try:
        process = subprocess.run(command, capture_output=True, text=True, check=True, timeout=_GIT_TIMEOUT_SECONDS)
    except OSError, subprocess.SubprocessError:
        return None
    return process.stdout.strip()
