"""An author's own title, introduction and closing remarks: Markdown files in a folder, with their pictures."""

import base64
import mimetypes
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markupsafe import Markup

from kafkabench.errors import InputError
from kafkabench.report.blocks import Exhibits
from kafkabench.study.document import read_text

MAX_TEXT_BYTES = 2**20
MAX_PICTURE_BYTES = 20 * 2**20


def author_text(folder: Path, name: str) -> str:
    file = folder / f"{name}.md"
    return read_text(file, MAX_TEXT_BYTES).strip() if file.is_file() else ""


def _picture(folder: Path, name: str, address: str, alt: str) -> Markup:
    """Embedded, so that the page fetches nothing. A run folder may come from anyone, so only its own files count."""
    file = (folder / unquote(address)).resolve()
    kind = mimetypes.guess_type(file)[0] or ""
    if not (file.is_relative_to(folder.resolve()) and file.is_file() and kind.startswith("image/")):
        raise InputError(f'{folder / name}.md shows "{address}", which is not a picture in that folder. Put it there.')
    if file.stat().st_size > MAX_PICTURE_BYTES:
        raise InputError(f"{file} is larger than the limit of {MAX_PICTURE_BYTES:,} bytes.")
    return Markup('<img src="data:{};base64,{}" alt="{}">').format(
        kind, base64.b64encode(file.read_bytes()).decode(), alt
    )


def author_html(folder: Path, name: str, exhibits: Exhibits) -> Markup:
    """HTML in the Markdown stays text. A picture becomes a numbered figure, captioned by its alt text."""

    def image(_: Any, tokens: Any, index: int, *__: Any) -> str:
        token = tokens[index]
        picture = _picture(folder, name, token.attrs["src"], token.content)
        return str(exhibits.figure("author", picture, token.content))  # Markup would escape all that it is added to

    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    markdown.add_render_rule("image", image)
    tokens = markdown.parse(author_text(folder, name))
    for index, token in enumerate(tokens):
        if token.type in ("heading_open", "heading_close"):  # below the paper's own headings
            token.tag = "h3" if token.tag in ("h1", "h2", "h3") else "h4"
        elif token.type == "paragraph_open" and any(part.type == "image" for part in tokens[index + 1].children or []):
            token.tag = tokens[index + 2].tag = "div"  # a figure cannot stand in a paragraph
    return Markup(markdown.renderer.render(tokens, markdown.options, {}))
