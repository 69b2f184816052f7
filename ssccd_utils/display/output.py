"""Figures, tables and sentences sent to a notebook, or to the terminal when there is none."""

import base64
import html
import inspect
import io
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import jinja2
import matplotlib.pyplot as plt
import numpy as np
import torch
from IPython import get_ipython
from IPython.display import display
from markupsafe import Markup
from matplotlib.figure import Figure
from PIL import Image

from .._core.validation import check_int, to_numpy

DPI = 150
SCREEN_DPI = 100  # half as many pixels again are sent as are laid out, for sharp screens
# The book formats its numbers in f-strings, where Python 3.10 cannot drop the sign of "-0.00".
# So `teaching.setup` sets this, and the sign is dropped from the finished text.
in_book = False


class Encoded(NamedTuple):
    """A drawn figure: its media type, its bytes in base64, and its width on the page in pixels."""

    mime: str
    data: str
    width: int

    def tag(self, alt: str) -> str:
        """The figure as an HTML image that needs no other file."""
        return (
            f'<img src="data:{self.mime};base64,{self.data}" alt="{html.escape(alt)}" '
            f'style="width:{self.width}px;max-width:100%;height:auto">'
        )


def in_notebook() -> bool:
    """Whether this code runs in a Jupyter or Colab kernel."""
    return getattr(get_ipython(), "kernel", None) is not None


def send(text: str, formats: Mapping[str, str]) -> None:
    """Give a notebook the `formats`, by media type, and `text`. Elsewhere, print `text`."""
    if in_notebook():
        display({**formats, "text/plain": text}, raw=True)
    else:
        print(text)


def rounded(number: float, digits: int = 2) -> float:
    """Round a number for printing. Adding zero turns -0.0 into 0.0."""
    return round(float(number), digits) + 0.0


def unsigned_zeros(text: str) -> str:
    """In the book, drop the minus of "-0.00" and "-0%". A bare "-0" may be a name, and stays."""
    signed_zero = r"(?<![\w.%)\]}-])[-−](?=0%|0\.0+(?!\w|\.\w))"
    return re.sub(signed_zero, "", text) if in_book else text


def as_typed(text: object) -> str:
    """Escape text for HTML. MathJax pairs no delimiters across elements, so each gets its own."""
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(str(text)))


# The templates escape all text, and the filter `typed` is `as_typed`.
_LOADER = jinja2.PackageLoader("ssccd_utils.display")
_JINJA = jinja2.Environment(loader=_LOADER, autoescape=True, trim_blocks=True, lstrip_blocks=True)
_JINJA.filters["typed"] = lambda text: Markup(as_typed(text))
_JINJA.filters["signed"] = lambda value: f"{rounded(value):+.2f}".replace("-", "−")


def render(template: str, **content: object) -> str:
    """Fill in one of the files in templates/."""
    return _JINJA.get_template(template).render(content)


def check_alt(alt: object) -> str:
    """Return the alternative text on one line."""
    if not isinstance(alt, str) or not alt.strip():
        raise ValueError(f"alt must be a sentence that says what the figure shows, got {alt!r}.")
    return " ".join(alt.split())


def check_caption(caption: object) -> str:
    """Return the caption on one line; it is empty if there is none."""
    if caption is not None and not isinstance(caption, str):
        raise TypeError(f"caption must be text, got {type(caption).__name__}.")
    return unsigned_zeros(" ".join((caption or "").split()))


def captioned(body: str, caption: str) -> str:
    """Put HTML in a <figure> above its caption, with styles of its own for Colab and JupyterLab."""
    text = re.sub(r"`([^`]+)`", r"<code>\1</code>", as_typed(caption))
    style = "max-width:750px;margin-top:.4em;font-size:.92em;line-height:1.45;text-align:left"
    below = f'<figcaption style="{style}">{text}</figcaption>' if caption else ""
    return f'<figure class="ssccd-figure" style="margin:.5em 0">{body}{below}</figure>'


def check_figure(figure: object) -> Figure:
    """Return `figure` if it is one."""
    if not isinstance(figure, Figure):
        raise TypeError(f"Expected a Matplotlib Figure, got {type(figure).__name__}.")
    return figure


def encode(figure: Figure, crop: bool = True) -> Encoded:
    """Draw and close a figure: as JPEG if it holds a colour picture, else as PNG.

    With `crop` the canvas is fitted to what was drawn, so nothing is cut off.
    """
    figure, buffer = check_figure(figure), io.BytesIO()
    for text in figure.texts + [t for axes in figure.axes for t in (axes.title, *axes.texts)]:
        text.set_text(unsigned_zeros(text.get_text()))
    try:
        figure.savefig(
            buffer,
            format="tiff",  # uncompressed: it is compressed once, below
            dpi=DPI,
            facecolor="white",
            transparent=False,
            bbox_inches="tight" if crop else figure.bbox_inches,
            pad_inches=0.06,
        )
    finally:
        plt.close(figure)
    drawn, packed = Image.open(buffer).convert("RGB"), io.BytesIO()
    arrays = [image.get_array() for axes in figure.axes for image in axes.images]
    if any(array is not None and array.ndim == 3 for array in arrays):
        mime = "image/jpeg"
        drawn.save(packed, "JPEG", quality=80, optimize=True)
    else:
        mime = "image/png"
        drawn.save(packed, "PNG")
    width = round(drawn.width * SCREEN_DPI / DPI)
    return Encoded(mime, base64.b64encode(packed.getvalue()).decode(), width)


def show(figure: Figure, alt: str, caption: str | None = None) -> None:
    """Show a figure with its alternative text and its caption, and close it.

    Outside a notebook the figure opens in a window, or without a screen `alt` is printed.

    Parameters
    ----------
    figure : Figure
    alt : str
        What the figure shows, for a reader who cannot see it.
    caption : str, optional
        What to see in it. It is shown as typed, except that backticks mark code.
    """
    figure, alt, caption = check_figure(figure), check_alt(alt), check_caption(caption)
    if in_notebook():
        # JupyterLab and MyST-NB drop the alt text of a bare image, so pages take the HTML. The
        # bare image is for formats without HTML, such as LaTeX.
        drawn = encode(figure)
        page = captioned(drawn.tag(alt), caption)
        send(alt, {"text/html": page, drawn.mime: drawn.data})
        return
    if figure.canvas.required_interactive_framework:
        plt.show()
    else:
        print(f"[Figure: {alt}]")
    if caption:
        print(caption)
    plt.close(figure)


def say(markdown: str) -> None:
    """Show text written in Markdown, typically an f-string with computed numbers.

    The indentation that a triple-quoted string takes from the code around it is removed.
    """
    markdown = unsigned_zeros(inspect.cleandoc(markdown))
    send(markdown, {"text/markdown": markdown})


def table(
    rows: Any,
    columns: Iterable[object] | None = None,
    index: Iterable[object] | None = None,
    digits: int = 3,
) -> None:
    """Show a table. Text appears as typed, and a table too wide for the page scrolls sideways.

    Parameters
    ----------
    rows : (R, C) array, list of rows, or {row label: row}
        A row is a list of cells or {column: cell}. None leaves a cell blank.
    columns : C labels, optional
        One more label, in front, heads the row labels.
    index : R labels, optional
    digits : int
        Decimal places of real numbers. One that would round to zero is given with an exponent.
    """
    check_int(digits, "digits", 0, 17)
    if isinstance(rows, Mapping):
        rows, index = rows.values(), list(rows) if index is None else index
    rows = list(rows)
    head = [] if columns is None else list(columns)
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        keys = head if head and set(head) <= set(keys) else keys
        rows, head = [[row.get(key) for key in keys] for row in rows], head or keys
    if any(isinstance(row, str) or not np.iterable(row) for row in rows):
        raise TypeError("rows must be a list of rows, each a list of cells; for one, pass [row].")
    body = [[unsigned_zeros(_format(cell, digits)) for cell in row] for row in rows]
    if index is not None:
        labels = [str(label) for label in index]
        if len(labels) != len(body):
            raise ValueError(f"index has {len(labels)} labels for {len(body)} rows.")
        if head and body and len(head) == len(body[0]):
            head = ["", *head]
        body = [[label, *row] for label, row in zip(labels, body, strict=True)]
    lines = [[str(label) for label in head], *body] if head else body
    indexed = index is not None
    lengths = [len(line) - indexed for line in lines]
    if len(set(lengths)) > 1:
        raise ValueError(f"columns and every row must be of one length, got {lengths}.")

    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    numeric = [
        position
        for position, column in enumerate(zip(*body, strict=True))
        if position >= indexed and all(re.match(r"[-+−]?\d|undefined$|$", c) for c in column)
    ]
    page = render("table.html", head=head, body=body, indexed=indexed, numeric=numeric)
    send(text, {"text/html": page})


def _format(cell: object, digits: int) -> str:
    if isinstance(cell, torch.Tensor | np.ndarray):
        cell = to_numpy(cell).tolist()
    if isinstance(cell, list | tuple):
        return ", ".join(_format(item, digits) for item in cell)
    if isinstance(cell, numbers.Real) and not isinstance(cell, numbers.Integral):
        number = float(cell)
        if np.isnan(number):
            return "undefined"
        tiny = 0 < abs(number) < 0.5 * 10**-digits
        return f"{number:.1e}" if tiny else f"{rounded(number, digits):.{digits}f}"
    return "" if cell is None else str(cell)
