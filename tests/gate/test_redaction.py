"""Exception messages and bound arguments stay out of the published files. Every secret here is made up."""

import gzip
import warnings
from functools import partial

import numpy as np
import pytest

import theory_checks as tc
from theory_checks.introspection import get_function_name

DESIGN = {"model": tc.iid("norm"), "target": "mean", "n": 5, "claims": ["equivariant", "unbiased"], "workers": 0}
SECRET = "Zq7madeUp91"
DSN = f"postgresql://ann:{SECRET}@db.invalid/prod"


def estimate_mean(*arguments, **options):
    return arguments[-1].mean()


def raise_with_arguments(*arguments, **options):
    raise ConnectionError(f"no answer from {arguments[:-1]} {options}")


def raise_with_password(x, dsn):
    raise ConnectionError(f"{dsn.split(':')[2].split('@')[0]} is wrong")


def raise_long_message(x, dsn):
    raise ConnectionError("x" * 175 + f" {dsn}")


def warn_with_dsn(x, dsn):
    warnings.warn(f"{dsn} is slow", stacklevel=1)
    return x.mean()


def read_output_files(directory):
    contents = [gzip.decompress(x.read_bytes()) if x.suffix == ".gz" else x.read_bytes() for x in directory.iterdir()]
    return b"".join(contents).decode()


@pytest.mark.parametrize(
    "estimator",
    [
        *(
            partial(function, dsn=DSN)
            for function in (
                estimate_mean,
                raise_with_arguments,
                raise_with_password,
                raise_long_message,
                warn_with_dsn,
            )
        ),
        partial(raise_with_arguments, DSN),
        partial(raise_with_arguments, options={"servers": [DSN.encode()]}),
        partial(raise_with_arguments, apiKey="Zqmadeup", pin=7419001),
    ],
    ids=get_function_name,
)
def test_bound_arguments_are_in_no_file(estimator, tmp_path):
    report = tc.audit(estimator, **DESIGN, max_calls=1000)
    report.save(tmp_path)
    assert [text for text in (SECRET[:5], "Zqmadeup", "7419001") if text in read_output_files(tmp_path)] == []


def test_checkpoint_omits_exception_message(tmp_path):
    def interrupted(x, dsn):
        if len(x) > 5:
            raise KeyboardInterrupt
        raise ConnectionError(f"no answer from {dsn}")

    design = {"model": tc.iid("norm"), "target": 0, "n": [5, 6], "replications": 4, "workers": 0}
    tc.study(partial(interrupted, dsn=DSN), **design, resume=tmp_path)
    saved = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert (b"ConnectionError in interrupted" in saved, SECRET.encode() in saved) == (True, False)


def connect(*arguments):
    raise ConnectionError(f"cannot open /srv/Client Files/{SECRET}/weights.csv")


@pytest.mark.parametrize("save_messages", [False, True])
@pytest.mark.parametrize("is_study", [False, True])
def test_message_is_in_python_and_is_saved_only_on_request(tmp_path, is_study, save_messages):
    options = DESIGN | {"claims": ["unbiased"], "save_messages": save_messages}
    report = tc.study(connect, **options, replications=5) if is_study else tc.audit(connect, **options)
    expected = f"raised ConnectionError: cannot open /srv/Client Files/{SECRET}/weights.csv"
    [incident] = report["unbiased"].incidents
    assert expected in incident.cause
    assert expected in report["unbiased"].reason
    assert SECRET in repr(report)
    assert (incident.failure_kind, incident.exception_type) == ("raised", "ConnectionError")
    if is_study:
        assert set(report.replications()["failure"]) == {expected}
    report.save(tmp_path)
    assert (SECRET in read_output_files(tmp_path)) == save_messages
    assert f" in connect (test_redaction.py, line {connect.__code__.co_firstlineno + 1})" in read_output_files(tmp_path)


def test_message_in_summarized_replications_is_redacted(tmp_path):
    study = tc.study(
        lambda x: connect() if x[0] > 1 else x.mean(), **DESIGN | {"claims": ["unbiased"]}, replications=50
    )
    report = tc.summarize(study.replications())
    report.save(tmp_path)
    assert SECRET in report["unbiased"].reason
    assert report["unbiased"].incidents[0].exception_type == "ConnectionError"
    assert SECRET not in read_output_files(tmp_path)


def test_message_of_target_is_redacted(tmp_path):
    def compute_target(loc):
        return connect() if loc > 1 else loc

    design = DESIGN | {"model": tc.iid("norm", loc=[0, 1, 2]), "target": compute_target, "claims": ["unbiased"]}
    report = tc.audit(np.mean, **design)
    report.save(tmp_path)
    assert SECRET in report["unbiased"].reason
    assert SECRET not in read_output_files(tmp_path)


@pytest.mark.parametrize("options", [[], ["-n", "1"], ["--theory-save-messages"]], ids=" ".join)
def test_pytest_displays_message_and_saves_it_only_on_request(project, run, options):
    project.write_audits(
        f"def connect(x): raise OSError('{SECRET}')",
        "test_declared = audit(connect)",
        "def test_call(): assert audit(connect).run()",
    )
    status, output = run(*options)
    assert status == 1
    assert f"OSError: {SECRET}" in output
    assert (SECRET in read_output_files(project.root / "theory-report")) == ("--theory-save-messages" in options)


def test_reference_and_generator_messages_are_redacted(tmp_path):
    def generate(rng, n, mu, dsn=""):
        if mu > 1:
            raise ConnectionError(dsn)
        return rng.normal(mu, size=n)

    model = tc.model(partial(generate, dsn=DSN), mu=[1, 2])
    design = DESIGN | {"model": model, "target": "mu", "claims": ["agrees"]}
    tc.audit(np.mean, reference=partial(warn_with_dsn, dsn=DSN[::-1]), **design).save(tmp_path)
    text = read_output_files(tmp_path)
    assert ("ConnectionError" in text, SECRET in text, SECRET[::-1] in text) == (True, False, False)


def test_numbers_and_option_values_are_kept_unless_audit_is_named(tmp_path):
    estimator = partial(estimate_mean, cov_type="HC3", trim=0.1234, password="swordfish", formula="y ~ x")
    assert get_function_name(estimator) == "estimate_mean(cov_type='HC3', trim=0.1234, password, formula)"
    estimator = partial(np.quantile, q=0.4321, method="hazen")
    assert "q=0.4321" in tc.audit(estimator, **DESIGN)["unbiased"].replay
    tc.audit(estimator, **DESIGN, name="mine").save(tmp_path)
    assert [text for text in ("q=0.4321", "hazen") if text in read_output_files(tmp_path)] == []


def test_command_line_keyword_is_redacted(project):
    project.write("remote.py", "def mean(x, token):\n    raise KeyError(token)")
    arguments = ["--family", "norm()", "--target", "mean", "--n", "5", "--claim", "unbiased", "--workers", "0"]
    result = project.cli("audit", "remote:mean", *arguments, "--kwarg", f"token={SECRET}")
    assert (result.exit_code, SECRET in result.output) == (1, True)
    assert SECRET not in read_output_files(project.root / "theory-report")
    project.cli("audit", "remote:mean", *arguments, "--kwarg", f"token={SECRET}", "--save-messages")
    assert SECRET in read_output_files(project.root / "theory-report")


def test_replay_matches_result_without_message(project):
    project.write("remote.py", f"def mean(x):\n    raise KeyError('{SECRET}')")
    arguments = ["--family", "norm()", "--target", "mean", "--n", "5", "--claim", "unbiased", "--workers", "0"]
    project.cli("audit", "remote:mean", *arguments)
    output = project.cli("replay", "theory-report", "unbiased", "--workers", "0").output
    assert SECRET in output
    assert "matches the recorded result exactly" in output
