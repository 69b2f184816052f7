"""Browsing a set of pictures concept by concept, and naming the concepts."""

import contextlib
import json
import os
from functools import partial

import numpy as np
from IPython.display import display
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from .._core.cache import fingerprint
from .._core.files import atomic_write, cache_dir
from .._core.validation import check_array, check_choice, check_int
from ..discovery import ConceptMaps, Concepts
from .concept_figure import as_maps, per_concept
from .output import as_typed, encode, in_notebook, rounded
from .pictures import plot_images
from .sliders import MAX_FRAMES, slider
from .tiles import STYLES, concept_tiles

ALT = "Pictures with one concept's region marked"


def explore(
    concepts: ConceptMaps | Concepts,
    images: object = None,
    features: ArrayLike | None = None,
    relevance: ArrayLike | None = None,
    per_page: int = 4,
    *,
    style: str = "region",
) -> None:
    """Show an explorer: pick a concept, sort the pictures, page through them, and type names.

    A typed name goes into `concepts.names_`, so later figures and `concepts.save` use it. It is
    also kept in the cache, and comes back when exactly these concepts are explored again. A line
    of code in the cell's output carries the names to another machine. Where no kernel runs, as on
    the book's pages, a slider steps through the first 24 concepts and the pictures closest to each.

    Parameters
    ----------
    concepts : ConceptMaps
        A fitted method will also do, with its `images` and their `features` (N, H, W, F).
    relevance : (N, K), optional
        Captions the pictures, and adds the order "most relevant first".
    per_page : int
        Pictures shown at a time, at most 24.
    style : {"region", "heat", "outline"}
        As in `plot_concepts`. All pages share one heat scale.
    """
    pages = _Pages(as_maps(concepts, images, features), relevance, per_page, style)
    if in_notebook() and os.environ.get("SSCCD_STATIC") != "1":
        _show_controls(pages)
        return
    labels = _labels(pages.maps.concepts)[:MAX_FRAMES]
    draw = partial(pages.draw, order="closest first", page=0)
    slider(lambda label: draw(labels.index(label)), labels, "concept", ALT, discussed=labels[:4])


def _labels(concepts: Concepts) -> list[str]:
    """Each concept's number and name. The browser draws these, since its fonts have all scripts."""
    return [f"{k}: {name}".removesuffix(f": concept {k}") for k, name in enumerate(concepts.names_)]


class _Pages:
    """The pictures in several orders for each concept, drawn a page at a time."""

    def __init__(
        self, maps: ConceptMaps, relevance: ArrayLike | None, per_page: int, style: str
    ) -> None:
        self.maps, self.style = maps, check_choice(style, "style", STYLES)
        self.per_page = min(check_int(per_page, "per_page", maximum=24), len(self.maps))
        self.count = -(-len(self.maps) // self.per_page)
        closeness = self.maps.closeness
        self.keys = {
            "closest first": -closeness,
            "farthest first": closeness,
            "as given": np.zeros_like(closeness),
        }
        self.relevance = None
        if relevance is not None:
            relevance = check_array(relevance, "relevance")
            self.relevance = per_concept(relevance, "relevance", self.maps)
            self.keys["most relevant first"] = -self.relevance

    def draw(self, concept: int, order: str, page: int) -> Figure:
        ranked = np.argsort(self.keys[order][:, concept], kind="stable")
        start = min(page * self.per_page, len(ranked) - self.per_page)  # the last page is full too
        rows = ranked[start : start + self.per_page]
        titles, heading = [f"picture {row}" for row in rows], self.maps.concepts.hint(concept)
        if self.relevance is not None:
            titles = [f"picture {row}: {rounded(self.relevance[row, concept]):.2f}" for row in rows]
            heading = f"Mean relevance {rounded(self.relevance[:, concept].mean()):.2f}{heading}"
        tiles = concept_tiles(self.maps, concept, rows, self.style)
        return plot_images(tiles, titles, columns=4, row_titles=[heading.strip()])


def _show_controls(pages: _Pages) -> None:
    import ipywidgets as widgets

    concepts = pages.maps.concepts
    key, unnamed = fingerprint(concepts.bases_), "concept {}".format
    kept = cache_dir() / "names" / f"{key}.json"
    with contextlib.suppress(OSError, ValueError):  # a name given in code has the last word
        pairs = enumerate(zip(concepts.names_, json.loads(kept.read_bytes()), strict=True))
        concepts.rename({k: typed for k, (name, typed) in pairs if name == unnamed(k)})
    options = [(label, k) for k, label in enumerate(_labels(concepts))]
    concept = widgets.Dropdown(options=options, description="Concept")
    order = widgets.Dropdown(options=list(pages.keys), description="Order")
    style = widgets.Dropdown(options=STYLES, value=pages.style, description="Show")
    page = widgets.IntSlider(1, min=1, max=pages.count, description="Page", continuous_update=False)
    picture = widgets.HTML()
    # Each concept has a box that the kernel never writes to, so a busy kernel cannot undo typing.
    names = [
        widgets.Text(name, placeholder=unnamed(k), description=f"Name {k}", continuous_update=False)
        for k, name in enumerate(concepts.names_)
    ]

    def redraw(change: object = None) -> None:
        pages.style = style.value
        figure = pages.draw(concept.value, order.value, page.value - 1)
        name = concepts.names_[concept.value]
        image = encode(figure, crop=False).tag(f"{ALT}: {name}")
        picture.value = f"<div><strong>{as_typed(name)}</strong></div>{image}"

    def note_names(update: bool) -> None:
        """A saved notebook loses its widgets, and keeps this line."""
        given = {k: name for k, name in enumerate(concepts.names_) if name != unnamed(k)}
        line = f"The names so far: concepts.rename({given})"
        display({"text/plain": line}, raw=True, display_id=key, update=update)

    def restart(change: object) -> None:
        if page.value == 1:
            redraw()
        page.value = 1

    def rename(index: int, change: dict[str, str]) -> None:
        concepts.rename({index: change["new"].strip() or unnamed(index)})
        # Setting `options` would also set the choice, which the reader may have changed meanwhile.
        concept.set_trait("_options_labels", tuple(_labels(concepts)))
        note_names(update=True)
        if index == concept.value:
            redraw()
        with atomic_write(kept) as file:
            file.write(json.dumps(concepts.names_).encode())

    for control, react in ((concept, restart), (order, restart), (style, redraw), (page, redraw)):
        control.observe(react, names="value")
    for index, name in enumerate(names):
        name.observe(partial(rename, index), names="value")
    redraw()
    note_names(update=False)
    controls, boxes = (
        widgets.Box(row, layout={"flex_flow": "row wrap"})
        for row in ([concept, order, style, page], names)
    )
    display(widgets.VBox([controls, picture, boxes]).add_class("ssccd-explorer"))
