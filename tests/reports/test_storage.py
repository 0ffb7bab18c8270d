import json
import os
from pathlib import Path

import pytest

from theory_reports import storage
from theory_reports.document import Measure
from theory_reports.storage import ResultsFileError, load, save

FILES = ["junit.xml", "report.html", "results.json", "summary.md"]


def test_a_saved_document_loads_from_its_file_or_its_folder(make, tmp_path):
    document = make.troubled("σ̂²")
    save(document, tmp_path / "new" / "out")
    assert sorted(os.listdir(tmp_path / "new" / "out")) == FILES
    assert load(tmp_path / "new" / "out") == load(str(tmp_path / "new" / "out" / "results.json")) == document


def test_the_report_is_rebuilt_from_the_results_alone(make, tmp_path):
    save(make.troubled(), tmp_path / "first")
    save(load(tmp_path / "first"), tmp_path / "second")
    for name in FILES:
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes()


def test_the_json_is_strict_and_keeps_its_null_keys(make, tmp_path):
    measure = Measure(name="bias", value=float("nan"), mcse=float("inf"), where={"size": float("nan")})
    save(make.document(make.result(measures=[measure])), tmp_path)
    (result,) = json.loads((tmp_path / "results.json").read_text(), parse_constant=pytest.fail)["results"]
    assert result["counterexample"] is None
    assert result["measures"][0]["value"] is None


def test_files_get_ordinary_permissions(make, tmp_path):
    (tmp_path / "ordinary").touch()
    save(make.document(make.result()), tmp_path)
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1


def test_failed_write_keeps_previous_results_under_another_name(make, tmp_path, monkeypatch):
    save(make.document(make.result()), tmp_path)
    expected = load(tmp_path)

    def full_disk(path, content):
        path.write_text("{")
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(OSError, match="No space"):
        save(make.troubled(), tmp_path)
    assert set(os.listdir(tmp_path)).isdisjoint(FILES)
    assert load(tmp_path / "previous-results.json") == expected


def test_a_failed_view_keeps_the_results_and_leaves_no_stale_report(make, tmp_path, monkeypatch):
    save(make.document(make.result()), tmp_path)
    monkeypatch.setitem(storage.VIEWS, "report.html", lambda document: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        save(make.troubled(), tmp_path)
    assert load(tmp_path) == make.troubled()
    assert not (tmp_path / "report.html").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_by_an_editor_loads(make, tmp_path, encoding):
    document = make.troubled("σ")
    (tmp_path / "results.json").write_text(document.model_dump_json(indent=2), encoding=encoding, newline="\r\n")
    assert load(tmp_path) == document


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read .*No such file"),
        (b"", "damaged"),
        (b'{"format_version": 1, "resu', "damaged"),
        (b"\x80\x04\x95 a pickle", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[1]", "not a results file"),
        (b'{"results": []}', "format_version"),
        (b'{"format_version": 4}', "format 4.*Upgrade"),
        (b'{"format_version": 1, "kind": "audit", "title": "", "seed": 1, "results": [{}]}', r"results\.0\.id"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    if content is not None:
        (tmp_path / "results.json").write_bytes(content)
    with pytest.raises(ResultsFileError, match=message):
        load(tmp_path)


def test_the_published_schema_is_current():
    published = Path(__file__).parents[2] / "docs" / "results.schema.json"
    assert json.loads(published.read_text(encoding="utf-8")) == storage.schema(), "See docs/contributing.md"


def test_the_schema_requires_the_keys_that_are_promised():
    schema = storage.schema()
    assert {"format_version", "seed", "results"} <= set(schema["required"])
    promised = {"id", "claim", "verdict", "counterexample", "estimator_calls", "measures"}
    assert promised <= set(schema["$defs"]["Result"]["required"])
