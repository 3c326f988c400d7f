"""Renders the user's Markdown, in which SQL blocks become tables and charts."""

import base64
import mimetypes
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from uuid import uuid4

import polars as pl
from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from markdown_it.token import Token
from markupsafe import Markup

from evostore.errors import QueryError
from evostore.report.pages import blocks
from evostore.report.pages.page import Page
from evostore.texts import read_text


def render(source: Path, ask: Callable[[str], pl.DataFrame]) -> Page:
    text = read_text(source, QueryError)
    if not text.strip():
        raise QueryError(f"{source} is empty.")
    parser = MarkdownIt("js-default")  # with tables, and with any HTML left as text
    parser.add_render_rule("image", lambda _, tokens, i, *__: _image(tokens[i], source))
    tokens = parser.parse(text)
    page = Page(_title(tokens) or source.stem)

    fences = [t for t in tokens if t.type == "fence" and re.match(r"\s*sql(\s|$)", t.info, re.I)]
    queries, gap = [], uuid4().hex
    for number, token in enumerate(fences, 1):
        where = f"{source}, line {(token.map or [0])[0] + 1}, SQL block {number}"
        if (block := _naming(where, blocks.parse, token.info, token.content)).kind != "code":
            queries.append((where, block))
            token.type, token.content = "text", gap
    first, *rest = parser.renderer.render(tokens, parser.options, {}).split(gap)
    page.add("html", Markup(first))
    for (where, block), html in zip(queries, rest, strict=True):
        _naming(where, blocks.show, page, block, _naming(where, ask, block.query))
        page.add("html", Markup(html))
    return page


def _naming(where: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except QueryError as error:
        raise QueryError(f"{where}: {error}") from None


def _title(tokens: Sequence[Token]) -> str:
    headings = (tokens[i + 1] for i, t in enumerate(tokens) if t.type == "heading_open")
    return next(("".join(part.content for part in h.children or ()) for h in headings), "")


def _image(token: Token, source: Path) -> str:
    """A picture beside the source goes into the page. One on the web becomes a link."""
    address, words = str(token.attrs["src"]), escapeHtml(token.content)
    if urlsplit(address).netloc:
        return f'<a href="{escapeHtml(address)}">{words or escapeHtml(address)}</a>'
    if not address.startswith("data:"):
        folder = source.parent.resolve()
        path = (folder / unquote(address)).resolve()
        kind = mimetypes.guess_type(path)[0] or ""
        # A report gets passed on, so it must not pick up files from elsewhere.
        if not (kind.startswith("image/") and path.is_relative_to(folder) and path.is_file()):
            raise QueryError(f"{source}: {address} is not a picture in or below its folder.")
        address = f"data:{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
    return f'<img src="{escapeHtml(address)}" alt="{words}">'
