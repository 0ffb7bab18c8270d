"""A summary in Markdown, for the page of a GitHub Actions job."""

import re
from bisect import bisect_right
from itertools import accumulate

from theory_reports import measures
from theory_reports.document import Document
from theory_reports.formatting import plain
from theory_reports.overview import LARGE_STUDY_NOTE, MAX_SUMMARY_ROWS, Entry, Overview, by_label, change_text

MOST_SHOWN = 50
MAX_BYTES = 1_000_000
"""GitHub drops a summary of more than 1 MiB (1,048,576 bytes)."""
MAX_BLOCK_BYTES = 50_000
"""One large table or message must leave space for the other blocks."""
_TRUNCATION_NOTE = "*Truncated to fit GitHub's size limit. report.html has the rest.*"


def render(document: Document) -> str:
    overview = Overview(document)
    blocks = [f"## {_text(overview.headline)}", f"**{_text(document.title)}**", _text(" ".join(overview.opening))]
    if overview.summary_table:
        blocks.append(_table(overview.summary_table.inline_highlights()))
    blocks += [_text(overview.tally), _list(overview.advice)]
    blocks += [*_first([_entry(entry) for entry in overview.problems]), overview.confidence]
    if overview.notes:
        blocks += ["### Also noted", _list(overview.notes)]
    if document.changes is not None:
        blocks += ["### Since the baseline", _list([change_text(x) for x in overview.changes]) or "No change."]
    if tables := overview.measure_tables:
        blocks += ["### Measures", measures.caption(document), *_first([_table(table) for table in tables])]
    if overview.study and overview.study.is_large:
        blocks.append(_text(LARGE_STUDY_NOTE))
    if overview.judged and len(overview.entries) > MAX_SUMMARY_ROWS:
        rows = [[claim, _verdicts(entries)] for claim, entries in overview.claims.items()]
        blocks += ["### Claims", _table(measures.Table("", ["Claim", "Verdicts"], rows))]
    blocks.append(_replay(overview.replay))
    truncated_blocks = [_truncate_block(block) for block in blocks if block]
    return _join_within_limit(truncated_blocks, "\n\n", MAX_BYTES) + "\n"


def _truncate_block(block: str) -> str:
    """Cut at a line boundary, and before any code fence that would be left open."""
    if len(block.encode()) <= MAX_BLOCK_BYTES:
        return block
    unfenced, fence, _ = block.partition("\n```")
    if fence and len(unfenced.encode()) <= MAX_BLOCK_BYTES:
        return f"{unfenced}\n{_TRUNCATION_NOTE}"
    return _join_within_limit(unfenced.split("\n"), "\n", MAX_BLOCK_BYTES)


def _join_within_limit(parts: list[str], separator: str, max_bytes: int) -> str:
    """Join the leading `parts` that fit in `max_bytes`, and append a note if any is omitted."""
    end_offsets = list(accumulate(len((part + separator).encode()) for part in parts))
    count = bisect_right(end_offsets, max_bytes)
    text = separator.join(parts[:count])
    return text if count == len(parts) else f"{text}\n\n{_TRUNCATION_NOTE}"


def _text(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&$#@]|:(?=\S)", r"\\\g<0>", plain(words).strip())


def _first(blocks: list[str]) -> list[str]:
    left_out = len(blocks) - MOST_SHOWN
    return [*blocks[:MOST_SHOWN], f"\nThe report has {left_out:,} more."] if left_out > 0 else blocks


def _list(lines: list[str]) -> str:
    return "\n".join(_first([f"- {_text(line)}" for line in lines]))


def _verdicts(entries: list[Entry]) -> str:
    return "; ".join(f"{alike[0].symbol} {label} ({len(alike)})" for label, alike in by_label(entries).items())


def _entry(entry: Entry) -> str:
    result = entry.result
    lines = [f"### {entry.symbol} {_text(result.id)}: {_text(entry.heading)}", ""]
    lines += [f"- **{label}:** {_text(words)}" for label, words in entry.explanation]
    return "\n".join([*lines, _replay(entry.replay)]).rstrip()


def _replay(replay: tuple[str, str] | None) -> str:
    if not replay:
        return ""
    label, command = replay
    fence = "```" + max(re.findall("`+", command), default="")
    return f"- **{label}:**\n\n{fence}\n{plain(command)}\n{fence}"


def _table(table: measures.Table) -> str:
    rows = [table.header, ["---"] * len(table.header), *table.rows]
    body = "\n".join(f"| {' | '.join(map(_text, row))} |" for row in rows)
    return f"**{_text(table.title)}**\n\n{body}" if table.title else body
