"""An author's own title, introduction and closing remarks: Markdown files, with their pictures."""

import base64
import mimetypes
import os
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markupsafe import Markup

from kafkabench.errors import InputError
from kafkabench.report.paper.numbering import Numbering
from kafkabench.study.document import read_text

TEXTS = ("title", "authors", "introduction", "closing")
MAX_TEXT_BYTES = 2**20
MAX_PICTURE_BYTES = 20 * 2**20


def author_text(folder: Path | None, name: str) -> str:
    """Return the Markdown of one of the author's files, or an empty string if it is absent."""
    if folder is None or not (folder / f"{name}.md").is_file():
        return ""
    return read_text(folder / f"{name}.md", MAX_TEXT_BYTES).strip()


def _markdown() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable("table")


def _picture_file(folder: Path, address: str) -> Path | None:
    """A run folder may come from anyone, so only the pictures within `folder` count."""
    file = folder / unquote(address)
    is_picture = (mimetypes.guess_type(file.resolve())[0] or "").startswith("image/")
    is_within = file.resolve().is_relative_to(folder.resolve())
    return file if is_picture and is_within and file.is_file() else None


def author_files(folder: Path) -> list[Path]:
    """Return the author's Markdown files and the pictures that they show, relative to `folder`."""
    names = [name for name in TEXTS if (folder / f"{name}.md").is_file()]
    blocks = (block for name in names for block in _markdown().parse(author_text(folder, name)))
    images = (part for block in blocks for part in block.children or [] if part.type == "image")
    pictures = filter(None, (_picture_file(folder, str(each.attrs["src"])) for each in images))
    shown = (Path(os.path.relpath(file, folder)) for file in pictures)
    return [*(Path(f"{name}.md") for name in names), *{p: 0 for p in shown if ".." not in p.parts}]


def data_url(file: Path) -> str:
    """Return a picture as a data URL, so that the page needs no other file."""
    if file.stat().st_size > MAX_PICTURE_BYTES:
        raise InputError(f"{file} is larger than the limit of {MAX_PICTURE_BYTES:,} bytes.")
    kind = mimetypes.guess_type(file.resolve())[0]
    return f"data:{kind};base64,{base64.b64encode(file.read_bytes()).decode()}"


def _picture(folder: Path, name: str, address: str) -> str:
    file = _picture_file(folder, address)
    if file is None:
        raise InputError(
            f'{folder / name}.md shows "{address}", which is not a picture in that folder. '
            "Put it there."
        )
    return data_url(file)


def author_html(folder: Path | None, name: str, numbering: Numbering) -> Markup:
    """Return one of the author's files as HTML.

    HTML in the Markdown stays text. A picture becomes a numbered figure, captioned by its alt text.
    """
    if folder is None:
        return Markup()

    def image(_: Any, tokens: Any, index: int, *__: Any) -> str:
        token = tokens[index]
        picture = _picture(folder, name, token.attrs["src"])
        # As plain text, since Markup would escape all that it is added to.
        return str(numbering.image(picture, token.content, token.content))

    markdown = _markdown()
    markdown.add_render_rule("image", image)
    tokens = markdown.parse(author_text(folder, name))
    for index, token in enumerate(tokens):
        if token.type in ("heading_open", "heading_close"):  # below the paper's own headings
            token.tag = "h3" if token.tag in ("h1", "h2", "h3") else "h4"
        elif token.type == "paragraph_open" and any(
            part.type == "image" for part in tokens[index + 1].children or []
        ):
            token.tag = tokens[index + 2].tag = "div"  # a figure cannot stand in a paragraph
    return Markup(markdown.renderer.render(tokens, markdown.options, {}))
