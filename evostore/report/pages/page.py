"""An HTML page of text, tables and charts, in one file that needs no network."""

import base64
import gzip
import json
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from evostore.errors import QueryError, visible
from evostore.report import tables
from evostore.report.files import replacing
from evostore.report.numbers import for_print
from evostore.texts import counted

MOST_ROWS = 500
MOST_SAVED_ROWS = 20_000  # that a table's CSV holds
LONGEST_CELL = 400
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("evostore.report.pages", "web"), autoescape=True, trim_blocks=True
)


class Page:
    """Whatever is added is text, unless it is `Markup`."""

    def __init__(self, title: str) -> None:
        self.title = title
        self._blocks: list[tuple[str, Any]] = []
        self._charts: list[dict[str, Any]] = []
        self._files: list[dict[str, str]] = []
        self._vega = _bundling()

    def add(self, kind: str, content: Any) -> None:
        """`kind` is one of those in web/page.html."""
        self._blocks.append((kind, content))

    def warn(self, message: str) -> None:
        """A note above the first section."""
        starts = (i for i, (kind, _) in enumerate(self._blocks) if kind in ("section", "html"))
        self._blocks.insert(next(starts, len(self._blocks)), ("note", message))

    @contextmanager
    def excusing(self) -> Iterator[None]:
        """If a part does not apply to these runs, the page says why and goes on."""
        try:
            yield
        except QueryError as error:
            self.add("note", str(error))

    def chart(self, chart: Any) -> None:
        self.add("chart", len(self._charts))
        self._charts.append(chart.to_dict(validate=False))

    def code(self, text: str, language: str = "SQL") -> None:
        self.add("code", (language, text.strip("\n")))

    def table(self, frame: pl.DataFrame, title: str = "", most: int = MOST_ROWS) -> None:
        files = {".tex": tables.to_latex(frame)} if len(frame) <= MOST_ROWS else {}
        if len(frame) <= MOST_SAVED_ROWS:
            files[".csv"] = tables.to_csv(frame)
        tools = {"title": title, "number": len(self._files), "endings": sorted(files)}
        self.add("html", html_table(frame, most, **tools))
        self._files.append(files)

    def save(self, path: Path) -> None:
        # Packed, the data is small, and no text in it can end the element that holds it.
        data = json.dumps({"charts": self._charts, "files": self._files}, separators=(",", ":"))
        packed = base64.b64encode(gzip.compress(data.encode(), 6, mtime=0)).decode()
        html = TEMPLATES.get_template("page.html").render(
            title=self.title,
            blocks=self._blocks,
            data=packed,
            vega=Markup(self._vega.result().decode()),
            version=version("evostore"),
        )
        with replacing(path) as draft:
            draft.write_text(html, encoding="utf-8")


@cache
def _bundling() -> Future[bytes]:
    """Bundling Vega holds the GIL for seconds, so another process does it in the meantime."""
    script = "import sys, vl_convert as v; sys.stdout.buffer.write(v.javascript_bundle().encode())"
    return ThreadPoolExecutor(1).submit(subprocess.check_output, [sys.executable, "-Pc", script])


def html_table(frame: pl.DataFrame, most: int = 50, **tools: Any) -> Markup:
    count = counted(len(frame), "row")
    html = TEMPLATES.get_template("table.html").render(
        names=frame.columns,
        sides=[Markup(' class="r"' if kind.is_numeric() else "") for kind in frame.dtypes],
        rows=zip(*map(_cells, frame.head(most).get_columns()), strict=True),
        count=f"{count}." if len(frame) <= most else f"The first {most:,} of {count}.",
        **tools,
    )
    return Markup(html)


def _cells(column: pl.Series) -> list[str]:
    values = for_print(column) if column.dtype.is_numeric() else column.to_list()
    texts = ["-" if value is None else visible(str(value)) for value in values]
    return [text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…" for text in texts]
