"""HTML about a selection or an audit. Every text is escaped here."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING

from coresift.study.verdict import Verdict
from coresift.study.verdict_words import GROUP_TITLES, group_rows
from coresift.support.silence import no_warnings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHOWN_ROWS, MOST_SHOWN_COLUMNS, LONGEST_CELL = 15, 40, 40
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 46rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin: 2rem 0 0.3rem }
img { width: 100% } .table { overflow-x: auto } table { border-collapse: collapse }
th, td { text-align: left; vertical-align: top; padding: 0.2rem 1.2rem 0.2rem 0;
  border-top: 1px solid #ddd; font-variant-numeric: tabular-nums; overflow-wrap: normal }
.cells { white-space: nowrap; font-size: 0.85rem }
.note { border-left: 4px solid #d90; padding-left: 0.8rem }
@media (max-width: 30rem) { table { font-size: 0.85rem } th, td { padding-right: 0.6rem } }
"""


def paragraphs(texts: Iterable[str], kind: str = "") -> str:
    return "".join(f'<p class="{kind}">{escape(text)}</p>' for text in texts)


def section(heading: str, caption: str, markup: str) -> str:
    return f"<h2>{escape(heading)}</h2>{paragraphs([caption] * bool(caption))}{markup}"


def table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(tag: str, cells: Sequence[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(own))}</{tag}>" for own in cells) + "</tr>"

    lines = [line("th", titles)] * bool(titles) + [line("td", own) for own in rows]
    return f'<div class="table"><table>{"".join(lines)}</table></div>'


def cell_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Of a user's cells, which are shortened, and each kept on one line."""

    def shown(value: object) -> str:
        text = "" if value is None else f"{value:.7g}" if isinstance(value, float) else str(value)
        text = text.removesuffix(" 00:00:00")
        return text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"

    return f'<div class="cells">{table(titles, (list(map(shown, own)) for own in rows))}</div>'


def picture(heading: str, caption: str, ax: "Axes") -> str:
    """A bitmap, whose text cannot become markup."""
    image = io.BytesIO()
    # Matplotlib warns of each character that its font lacks.
    with no_warnings():
        ax.figure.savefig(image, format="png", dpi=120)  # type: ignore[union-attr]
    data = base64.b64encode(image.getvalue()).decode()
    return section(
        heading, caption, f'<img alt="{escape(heading)}" src="data:image/png;base64,{data}">'
    )


def verdict_markup(verdict: Verdict | None, notes: list[str]) -> str:
    if verdict is None:
        return paragraphs(notes, "note")
    measure, rows, sentences = verdict.wording()
    body = paragraphs(notes, "note") + paragraphs([f"{measure}:"])
    body += table((), rows) + paragraphs(sentences)
    body += table(GROUP_TITLES, groups) if (groups := group_rows(verdict)) else ""
    return section(f"Verdict: {verdict.headline}", f"Advice: {verdict.advice}.", body)


def summary_markup(facts: list[str], verdict: Verdict | None, notes: list[str]) -> str:
    return paragraphs(facts) + verdict_markup(verdict, notes)


def page(title: str, sections: list[str]) -> str:
    head = [
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<link rel="icon" href="data:,">',
        f"<title>{escape(title)}</title>",
        f"<style>{STYLE}</style>",
    ]
    body = [f"<h1>{escape(title)}</h1>", *sections]
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>',
            *head,
            "</head>\n<body>",
            *body,
            "</body>\n</html>\n",
        ]
    )
