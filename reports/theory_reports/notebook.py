"""The summary of a run as a fragment of HTML, which takes its colours and type from the notebook."""

from markdown_it import MarkdownIt

from theory_reports import markdown
from theory_reports.document import Document


def render(document: Document) -> str:
    summary = MarkdownIt("commonmark", {"html": False}).enable("table").render(markdown.render(document))
    # The two classes keep MathJax from reading a dollar sign in a name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{summary}</div>'
