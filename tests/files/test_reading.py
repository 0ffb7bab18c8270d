import gzip

import numpy as np
import pandas as pd
import pytest
import rdata
from numpy.testing import assert_array_equal

from theory_checks.errors import UsageError
from theory_checks.files.formats import read_table
from theory_checks.files.labels import to_labels

CLEAN = "rep,method,b\n1,A,0.25\n2,B,-1234.5\n3,A,\n"
VALUES = [0.25, -1234.5, np.nan]
FRAME = pd.DataFrame({"rep": [1, 2, 3], "method": pd.Categorical(["A", "B", "A"]), "b": VALUES})
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": CLEAN,
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("-1234", "−1\u202f234"),
    "thousands commas": CLEAN.replace("-1234.5", '"-1,234.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows title": ("Résultats, état final\r\n\r\n" + EUROPEAN.replace("\n", "\r\n")).encode("cp1252"),
    "title that names the column": "Values of b by method\nExported,2024\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n2", "\n\n  \n,,\n2") + "\n,,\n\n",
    "letter case": CLEAN.replace("rep,method,b", "Rep , METHOD,B "),
    "trailing separators": CLEAN.replace("5\n", "5,\n"),
    "padded quotes": 'rep, "method", "b"\n1, "A", "0.25"\n2, "B", "-1234.5"\n3, "A", ""\n',
    "R write.table": '"rep" "method" "b"\n"1" 1 "A" 0.25\n"2" 2 "B" -1234.5\n"3" 3 "A" NA\n',
    "aligned": "  rep method        b\n    1      A      .25\n    2      B  -1234.5\n    3      A        .\n",
    "joined files": CLEAN.replace("\n3", "\nrep,method,b\n3"),
    "footers": CLEAN + "Total,,-1234.25\n\nSource: a study\n",
} | {f"missing as {sign}": CLEAN.replace("A,\n", f"A,{sign}\n") for sign in ("NA", ".", ".a", "NaN", "#N/A", "missing")}


@pytest.fixture
def read(tmp_path):
    def save_and_read(content, wanted=("method", "b"), **options):
        file = tmp_path / "results.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(file, wanted, **options).without_blank_rows()

    return save_and_read


def assert_is_the_table(table):
    labels = to_labels(table.column("method"))
    assert [labels.levels[code] for code in labels.codes] == ["A", "B", "A"]
    assert_array_equal(table.numbers("b"), VALUES)


@pytest.mark.parametrize("form", FORMS)
def test_text_as_people_save_it(read, form):
    assert_is_the_table(read(FORMS[form]))


WRITERS = {
    "xlsx": lambda file: FRAME.to_excel(file, index=False, startrow=2, startcol=1),
    "parquet": lambda file: FRAME.set_index("method").to_parquet(file),
    "feather": FRAME.to_feather,
    "DTA": lambda file: FRAME.to_stata(file, write_index=False),
    "rds": lambda file: rdata.write_rds(file, FRAME),
    "RData": lambda file: rdata.write_rda(file, {"seed": 1, "design": FRAME[["rep"]], "results": FRAME}),
    "csv.gz": lambda file: file.write_bytes(gzip.compress(CLEAN.encode())),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_formats_whole_and_damaged(tmp_path, suffix):
    file = tmp_path / f"results.{suffix}"
    WRITERS[suffix](file)
    assert_is_the_table(read_table(file, ["method", "b"]))
    file.write_bytes(file.read_bytes()[:40])
    with pytest.raises(UsageError, match="could not be read") as error:
        read_table(file, ["b"])
    assert str(tmp_path) not in str(error.value)


def test_two_likely_sheets_are_not_guessed_between(tmp_path):
    file = tmp_path / "book.xlsx"
    with pd.ExcelWriter(file) as book:
        for name, frame in {"About": FRAME[["rep"]], "Old": FRAME.assign(b=0), "New": FRAME}.items():
            frame.to_excel(book, sheet_name=name, index=False)
    with pytest.raises(UsageError, match=r"'Old' and 'New'.*--sheet"):
        read_table(file, ["b"])
    assert_is_the_table(read_table(file, ["b"], sheet="new"))


def test_a_merged_label_belongs_to_all_its_rows(tmp_path):
    FRAME.sort_values("method").set_index(["method", "rep"]).to_excel(file := tmp_path / "book.xlsx")
    assert read_table(file, ["b", "method"], ["method"]).column("method").tolist() == ["A", "A", "B"]
    assert read_table(file, ["b", "method"]).column("method").tolist() == ["A", "", "B"], "an output was repeated"


def test_a_sheet_may_mix_numbers_with_typed_text():
    table = read_table(pd.DataFrame({"b": [1.234, "2,5", 3, None, "-Inf"]}), ["b"])
    assert_array_equal(table.numbers("b"), [1.234, 2.5, 3, np.nan, -np.inf])


def test_one_column_with_decimal_commas(read):
    assert_array_equal(read("Some b values\nb\n1,5\n2\n3,25\n", ["b"]).numbers("b"), [1.5, 2, 3.25])


def test_a_mark_that_could_be_either_needs_evidence(read):
    doubtful = 'method,b\nA,"1,234"\nB,"2,500"\n'
    with pytest.raises(UsageError, match=r"'1,234' in row 2.*--decimal"):
        read(doubtful).numbers("b")
    assert_array_equal(read(doubtful, decimal=".").numbers("b"), [1234, 2500])
    assert_array_equal(read("method;b\nA;1,234\nB;2,500\n").numbers("b"), [1.234, 2.5])
    assert_array_equal(read("method;b\nA;1.234\nB;2.500\n").numbers("b"), [1.234, 2.5])
    with pytest.raises(UsageError, match="--decimal"):
        read("se;b\n0,5;1.234\n0,25;2.500\n").numbers("b")


@pytest.mark.parametrize(
    ("content", "column", "message"),
    [
        ("Title\n\n" + CLEAN, "metod", "no column 'metod'. The nearest is 'method'"),
        ("Title\n\n" + CLEAN.replace("-1234.5", "failed"), "b", "Column 'b' has 'failed' in row 5"),
        ("label,level\nA,1\n", "label", "'A' in row 2, which is not a number"),
        ("method;b\nA;0,5\nA;0,25\nB;0.5\n", "b", "'0.5' in row 4, which is not a number with ','"),
        ("method,b\nA,0,5\nB,1,5\n", "b", "Row 2 has more fields"),
        ("method,b\n" + "A,1\n" * 300 + "B,1,5,6\n", "b", "Row 302 has more fields"),
        ('b,method\n1,A\n2,"B\n3,A\n', "b", "Line 3 opens a quote"),
        ('b,method\n1,A\n2,"B\n3,"A"\n', "b", "Line 3 opens a quote"),
        ('b,method\n1,"A\nB"\n2,"B', "b", "Line 4 opens a quote"),
        ("rep\tb\terror\n1\t1\t0.5\t\n2\t2\t0.7\t\n", "b", "start with row names"),
        ("rep b   se\n1   0.5 0.1\n2       0.1\n3   0.5 0.1\n", "b", "Row 3 has fewer fields"),
        ("b\n1_0\n", "b", "'1_0' in row 2"),
        ("b,b\n1,2\n", "b", "2 columns called 'b'"),
        ("größe,b\n1,2\n".encode("cp1252"), "größe", "--encoding"),
        ("method,b\n", "b", "no rows"),
        ("", "b", "no rows"),
    ],
)
def test_errors_name_the_place(read, content, column, message):
    with pytest.raises(UsageError, match=message):
        read(content, [column]).numbers(column)


@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}])
def test_floats_and_quoted_text_come_back_exactly(tmp_path, options):
    bits = np.random.default_rng(0).integers(0, 0x7FF0 << 48, 3000).view(float)
    values = np.concatenate([bits, -bits, [0.1 + 0.2, 5e-324, -0.0, np.inf, -np.inf, np.nan]])
    texts = np.resize(["a,b;c\td", "two\n\nlines", 'a "word"', "C:\\", '{\\"x\\": 1}', "é\u2028"], len(values))
    pd.DataFrame({"error": texts, "b": values}).to_csv(tmp_path / "r.csv.gz", index=False, **options)
    table = read_table(tmp_path / "r.csv.gz", ["b"])
    assert table.numbers("b").tobytes() == values.tobytes()
    assert list(table.column("error")) == list(texts)
    assert table.rows[-1] == len(values) + 1


def test_a_very_long_cell_is_no_obstacle(read):
    assert_array_equal(read(f"b,log\n1,{'x' * 200_000}\n", ["b"]).numbers("b"), [1])


def test_one_column_with_row_names(read):
    assert_array_equal(read('"b"\n"1" 0.5\n"2" 7\n', ["b"]).numbers("b"), [0.5, 7])
