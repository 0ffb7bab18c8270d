"""The summary of a run for a terminal, and the message of a failed test."""

from itertools import pairwise

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from theory_reports import measures
from theory_reports.document import Change, Document, Result
from theory_reports.failures import show_messages
from theory_reports.formatting import counted, listed, plain
from theory_reports.overview import LARGE_STUDY_NOTE, MAX_SUMMARY_ROWS, Entry, Overview, by_label, change_text

STYLES = {"good": "green", "bad": "bold red", "unsure": "bold yellow", "neutral": "cyan"}
MOST_EXPLAINED = 20
MOST_TABLES = 12


def explain(result: Result, change: Change | None = None) -> str:
    """Plain text: what was claimed, what was found and where, what to do next, and how to repeat it."""
    entry = Entry(result, change)
    lines = [f"  {label}: {text}" for label, text in [*entry.explanation, *filter(None, [entry.replay])]]
    return "\n".join(plain(show_messages(line)) for line in [f"{result.id}: {entry.heading}", *lines])


def show(document: Document, console: Console) -> None:
    """Print the run in the order of the page. The last line repeats the status, so that it stays on the screen."""
    overview = Overview(document)
    screen = _Screen(console)
    screen.line(document.title, "dim")
    screen.line(overview.headline, f"bold {STYLES[overview.tone]}")
    screen.line(" ".join(overview.opening))
    if overview.judged and not overview.study and len(overview.entries) > MAX_SUMMARY_ROWS:
        screen.verdicts(overview)
    elif overview.summary_table:
        screen.print_summary(overview.summary_table)
    if overview.study and overview.judged:
        screen.verdicts(overview)
    screen.listing("In short", overview.advice)
    for entry in overview.problems[:MOST_EXPLAINED]:
        screen.entry(entry)
    screen.more(len(overview.problems) - MOST_EXPLAINED, "result")
    screen.listing("Also noted", [*overview.notes, *filter(None, [overview.confidence])])
    if document.changes is not None:
        screen.listing("Since the baseline", [change_text(change) for change in overview.changes] or ["No change."])
    screen.tables(overview.measure_tables, measures.caption(document))
    if overview.study and overview.study.is_large:
        screen.line(LARGE_STUDY_NOTE, "dim")
    screen.replay(overview.replay)
    console.print()
    status = "" if document.conclusion else overview.status_text
    seed = "" if document.seed is None else f"seed {document.seed}"
    screen.line(" | ".join(filter(None, [status, overview.tally, seed])), STYLES[overview.tone])


class _Screen:
    def __init__(self, console: Console) -> None:
        self.console = console

    def text(self, words: str, style: str = "") -> Text:
        """Literal text, not markup, with any character that the terminal cannot encode escaped."""
        encoding = self.console.encoding
        return Text(plain(words).encode(encoding, "backslashreplace").decode(encoding), style, overflow="fold")

    def line(self, words: str, style: str = "", indent: int = 0) -> None:
        if words:
            self.wrapped(self.text(words, style), indent)

    def wrapped(self, text: Text, indent: int) -> None:
        for line in text.wrap(self.console, max(self.console.width - indent, 1)):
            line.rstrip()
            self.console.print(Text(" " * indent) + line)

    def more(self, count: int, noun: str) -> None:
        if count > 0:
            self.line(f"The report has {counted(count, 'more ' + noun)}.", "dim")

    def listing(self, title: str, lines: list[str]) -> None:
        if lines:
            self.console.print()
            self.line(title, "bold")
            for line in lines[:MOST_EXPLAINED]:
                self.line(line, indent=2)
            self.more(len(lines) - MOST_EXPLAINED, "line")

    def print_summary(self, table: measures.Table) -> None:
        self.console.print()
        self.line(table.title, "dim")
        columns = [Column(self.text(heading), overflow="fold") for heading in table.header]
        grid = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
        styles = {indices: STYLES[highlight.tone] for indices, highlight in table.highlights.items()}
        for row_index, row in enumerate(table.inline_highlights(with_symbols=False).rows):
            grid.add_row(*(self.text(text, styles.get((row_index, index), "")) for index, text in enumerate(row)))
        self.console.print(grid)

    def verdicts(self, overview: Overview) -> None:
        table = Table(*(Column(overflow="fold") for _ in range(3)), box=None, show_header=False)
        describe = _subjects if len({entry.result.subject for entry in overview.entries}) > 1 else _where_or_why
        for claim, entries in overview.claims.items():
            for row, (label, alike) in enumerate(by_label(entries).items()):
                cells = self.text(label, STYLES[alike[0].tone]), self.text(describe(alike), "dim")
                table.add_row(self.text("" if row else claim), *cells)
        self.console.print("", table)

    def entry(self, entry: Entry) -> None:
        self.console.print()
        self.line(f"{entry.result.id}: {entry.heading}", STYLES[entry.tone])
        for label, words in entry.explanation:
            self.wrapped(self.text(f"{label}: ", "bold") + self.text(words, "not bold"), 2)
        self.replay(entry.replay)

    def replay(self, replay: tuple[str, str] | None) -> None:
        if replay:
            # The terminal does the wrapping, so that the command is copied as one line.
            self.console.print(self.text("  " + ": ".join(replay)), soft_wrap=True)

    def tables(self, tables: list[measures.Table], caption: str) -> None:
        for table in tables[:MOST_TABLES]:
            self.console.print()
            if table.title:
                self.line(table.title, "bold")
            for columns in self._fitting(table):
                self.console.print(self._table(table, columns))
        self.more(len(tables) - MOST_TABLES, "table")
        if tables:
            self.line(caption, "dim")

    def _fitting(self, table: measures.Table) -> list[range]:
        """Split the columns into runs that fit the terminal, so that no number is wrapped."""
        widths = [max(map(len, column)) + 3 for column in zip(*table.rows, strict=True)]
        starts = [1]
        for i in range(2, len(widths)):
            if widths[0] + sum(widths[starts[-1] : i + 1]) > self.console.width:
                starts.append(i)
        return [range(start, stop) for start, stop in pairwise([*starts, len(widths)])]

    def _table(self, table: measures.Table, columns: range) -> Table:
        shown = Table(Column(self.text(table.header[0]), overflow="fold"), box=box.SIMPLE_HEAD, show_edge=False)
        for i in columns:
            heading = Text("\n").join(self.text(part) for part in table.header[i].split(", "))
            shown.add_column(heading, justify="right", overflow="fold")
        for row in table.rows:
            shown.add_row(*(self.text(row[i]) for i in [0, *columns]))
        return shown


def _where_or_why(entries: list[Entry]) -> str:
    if len(entries) > 1:
        return counted(len(entries), "check")
    result = entries[0].result
    if result.counterexample:
        return f"at {result.counterexample}"
    return result.reason if entries[0].irrelevant else ""


def _subjects(entries: list[Entry]) -> str:
    return listed([entry.name for entry in entries], 3)
