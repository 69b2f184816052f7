"""A slider over figures that needs no kernel, so it works in a saved notebook and on a page."""

import numbers
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

from matplotlib.figure import Figure

from .._core.validation import check_int
from .output import captioned, check_alt, check_caption, encode, in_notebook, render, send, show

Value = TypeVar("Value")
MAX_FRAMES = 24


def slider(
    draw: Callable[[Value], Figure],
    values: Iterable[Value],
    label: str,
    alt: str,
    start: int = 0,
    caption: str | None = None,
    discussed: Iterable[Value] | None = None,
) -> None:
    """Show `draw(value)` with a slider that steps through `values`.

    Every frame is drawn at once and kept in the output, under a plain HTML control. So later
    cells cannot change what it shows, and it outlives the kernel, as an ipywidget does not.

    Parameters
    ----------
    draw : callable
        Takes one value and returns a new Figure, of the same size each time.
    values : up to 24 numbers or strings
    label : str
        The name of what the slider sets, shown as typed.
    alt : str
        What the figures show, for a reader who cannot see them.
    start : int
        The index of the value shown first.
    caption : str, optional
        What to see in the figures, as in `show`.
    discussed : some of the values, optional
        The frames to print on paper. By default these are all the frames if there are at most
        four or the values are strings, and otherwise the first, starting, middle and last.
    """
    alt, caption = check_alt(alt), check_caption(caption)
    values = list(islice(values, MAX_FRAMES + 1))
    if not 1 <= len(values) <= MAX_FRAMES:
        came = "more" if values else "none"
        raise ValueError(f"values must hold between 1 and {MAX_FRAMES} values, got {came}.")
    start = check_int(start, "start", 0, len(values) - 1)
    printed = _printed(values, start, discussed)
    captions = [f"{label} = {_name(value)}" for value in values]
    if not in_notebook():
        show(draw(values[start]), f"{alt} ({captions[start]})", caption)
        return
    frames = [encode(draw(value), crop=False) for value in values]
    images = [frame.tag(f"{alt} ({text})") for frame, text in zip(frames, captions, strict=True)]
    content = {"images": images, "captions": captions, "printed": printed}
    page = captioned(render("slider.html", label=label, start=start, **content), caption)
    # Formats without HTML, such as LaTeX, fall back on the first frame shown.
    still = frames[start]
    send(alt, {"text/html": page, still.mime: still.data})


def _name(value: object) -> str:
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return f"{float(value) + 0.0:.4g}"  # adding turns -0.0 into 0.0
    return str(value)


def _printed(values: list[Value], start: int, discussed: Iterable[object] | None) -> set[int]:
    """The indices of the frames that go on paper. Values match as shown, so rounding is no bar."""
    names, last = [_name(value) for value in values], len(values) - 1
    if discussed is None:
        few = len(values) <= 4 or isinstance(values[0], str)
        return set(range(len(values))) if few else {0, start, last // 2, last}
    wanted = {_name(value) for value in discussed}
    if not wanted or wanted - set(names):
        raise ValueError(f"discussed must hold some of the values {names}, got {sorted(wanted)}.")
    return {index for index, name in enumerate(names) if name in wanted}
