"""Extraction of the tables in a Markdown document, with the headings above each."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kafkabench.importing.cell_grids import Page

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

SUFFIXES = {".md", ".markdown", ".mdx"}
RULE = re.compile(r"^[ >]*\|? *:?-+:? *\|(?: *:?-+:? *\|?)*\s*$", re.MULTILINE)
_LONGEST_CAPTION = 6  # words
_CAPTION = "p"  # sorts after the tags of headings


def _text(node: "SyntaxTreeNode") -> str:
    """Return a node's text, without formatting and without struck-through text."""
    if node.type == "s":
        return ""
    if node.type in ("text", "code_inline"):
        return node.content
    if node.type in ("softbreak", "hardbreak") or node.content.startswith("<br"):
        return " "
    return "".join(map(_text, node.children))


def _page(source: str, table: "SyntaxTreeNode", lines: list[str], headings: list[str]) -> Page:
    first, end = table.map or (0, 0)
    header, *rows = (node for node in table.walk() if node.type == "tr")
    grid = [list(map(_text, header.children)), []]  # the second line is the rule
    for row, line in zip(rows, lines[first + 2 : end], strict=False):
        # The parser treats text directly below a table as a row, and pads short rows.
        written = len(re.split(r"(?<!\\)\|", line.strip(" >").strip("|"))) if "|" in line else 0
        grid.append(list(map(_text, row.children))[:written])
    unended = end == len(lines) and bool(rows)
    closed = [lines[at].rstrip().endswith("|") for at in (first, end - 2, end - 1)]
    left_open = unended and closed == [True, True, False]
    return Page(source, grid, first + 1, None, headings, True, unended, left_open)


def markdown_pages(source: str, text: str) -> Iterator[Page]:
    """Yield a page for each table. A short paragraph above a table counts as a heading."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    lines = re.split(r"\r\n?|\n", text)
    above: dict[str, str] = {}
    parser = MarkdownIt().enable(["table", "strikethrough"])
    for node in SyntaxTreeNode(parser.parse(text)).walk():
        if node.type == "table":
            yield _page(source, node, lines, list(above.values()))
            above.pop(_CAPTION, None)
        elif node.type == "heading":
            above = {tag: words for tag, words in above.items() if tag < node.tag}
            above[node.tag] = _text(node)
        elif node.type == "paragraph" and len(_text(node).split()) <= _LONGEST_CAPTION:
            above[_CAPTION] = _text(node)
