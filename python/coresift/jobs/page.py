"""One self-contained HTML page about a selection."""

import base64
import io
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from coresift.judging.verdict import Verdict
from coresift.support.silence import no_warnings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 46rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin: 2rem 0 0.3rem }
img { width: 100% } table { border-collapse: collapse }
th, td { text-align: left; font-weight: normal; padding: 0.2rem 2rem 0.2rem 0;
  border-top: 1px solid #ddd }
td { font-variant-numeric: tabular-nums; white-space: nowrap } tr:first-child { font-weight: bold }
.note { border-left: 4px solid #d90; padding-left: 0.8rem }
"""


class Picture(NamedTuple):
    heading: str
    caption: str
    ax: "Axes"


def render(
    title: str, facts: list[str], verdict: Verdict | None, notes: list[str], pictures: list[Picture]
) -> str:
    """Every text is escaped here. The pictures are bitmaps, whose text cannot become markup."""
    body = [f"<h1>{escape(title)}</h1>"]
    if verdict:
        rows = "".join(
            f"<tr><th>{escape(name)}</th><td>{escape(score)}</td></tr>"
            for name, score in verdict.rows()
        )
        body += [
            f"<h2>Verdict: {escape(verdict.headline)}</h2>",
            f"<p>{escape(verdict.measure)}:</p>",
            f"<table>{rows}</table>",
            *(f"<p>{escape(remark)}</p>" for remark in verdict.remarks()),
        ]
    body += [f'<p class="note">{escape(note)}</p>' for note in notes]
    for heading, caption, ax in pictures:
        image = io.BytesIO()
        # Matplotlib warns of each character that its font lacks.
        with no_warnings():
            ax.figure.savefig(image, format="png", dpi=150)  # type: ignore[union-attr]
        data = base64.b64encode(image.getvalue()).decode()
        body += [
            f"<h2>{escape(heading)}</h2>",
            f"<p>{escape(caption)}</p>",
            f'<img alt="{escape(heading)}" src="data:image/png;base64,{data}">',
        ]
    body += ["<h2>What was read</h2>", *(f"<p>{escape(fact)}</p>" for fact in facts)]
    head = [
        '<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<link rel="icon" href="data:,">',
        f"<title>{escape(title)}</title>",
        f"<style>{STYLE}</style>",
    ]
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>',
            *head,
            "</head>\n<body>",
            *body,
            "</body>\n</html>\n",
        ]
    )
