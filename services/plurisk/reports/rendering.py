"""A report as one HTML page, which holds its own scripts and may fetch nothing."""

import base64
import gzip
import hashlib
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise

from jinja2 import Environment, StrictUndefined, Template

from plurisk.reports.charts.theme import CONFIG
from plurisk.reports.layout import LIMITS, Figure, Report, Table, View

_LONGEST_WORD = 24


@dataclass(frozen=True)
class Rendered:
    """`policy` is the Content-Security-Policy, which the page also holds, so a saved copy keeps it."""

    html: str
    policy: str


def render(report: Report) -> Rendered:
    scripts, policy = _scripts()
    html = _template().render(
        report=report,
        theme=CONFIG,
        limits=LIMITS,
        scripts=scripts,
        policy=policy,
        style=_asset("page.css"),
    )
    return Rendered(html, policy)


def _downloads(block: Figure | Table) -> list[dict[str, object]]:
    """What the page's script draws and saves, for each of a block's views."""
    if isinstance(block, Table):
        return [{"csv": block.csv()}]

    def of(view: View) -> dict[str, object]:
        return {"label": view.label, "chart": view.chart, "csv": view.csv()}

    return list(map(of, block.views))


def _breakable(text: str) -> list[str]:
    """The parts between which a cell may start a new line. Only a word too long for any column is split."""
    cuts = [
        word.start() + part.end()
        for word in re.finditer(rf"\S{{{_LONGEST_WORD + 1},}}", text)
        for part in re.finditer(r"[^_./]{1,20}[_./]*|[_./]{1,20}", word[0])
    ]
    return [text[start:end] for start, end in pairwise([0, *cuts, len(text)]) if start < end]


def _asset(name: str) -> str:
    return (files(__package__) / "templates" / name).read_text(encoding="utf-8")


def chart_libraries() -> bytes:
    """One gzipped script that defines `vega`, `vegaLite` and `vegaEmbed`. `make charts` writes it."""
    return (files(__package__) / "vendor" / "vega.js.gz").read_bytes()


def chart_script() -> str:
    """It follows the libraries, and defines `drawChart(holder, chart, theme)`."""
    return _asset("charts.js")


@cache
def _scripts() -> tuple[list[str], str]:
    scripts = [gzip.decompress(chart_libraries()).decode(), chart_script(), _asset("page.js")]
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    rules = (
        f"script-src {allowed}; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    return scripts, f"default-src 'none'; {rules}"


@cache
def _template() -> Template:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"downloads": _downloads, "breakable": _breakable}
    environment.tests["figure"] = lambda block: isinstance(block, Figure)
    return environment.from_string(_asset("page.html"))
