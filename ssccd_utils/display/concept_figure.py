"""The concept figure, after figures 3 and 4 of Vielhaben et al. (2022)."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from .._core.validation import Array, RandomState, as_rng, check_choice, check_int, to_numpy
from ..discovery import ConceptMaps, Concepts
from .layout import GAP, LARGEST, LINE, MAX_PICTURES, fit, labels, place, room, write
from .overlay import fade, tint
from .style import WIDTH
from .tiles import STYLES, closest_pictures, concept_crops, concept_tiles


def plot_concepts(
    concepts: ConceptMaps | Concepts,
    images: object = None,
    features: ArrayLike | None = None,
    relevance: ArrayLike | None = None,
    n_closest: int = 2,
    n_random: int = 1,
    *,
    n_crops: int = 3,
    style: str = "region",
    subset: Sequence[int] | None = None,
    titles: Sequence[str] | None = None,
    captions: ArrayLike | None = None,
    random_state: RandomState = 0,
) -> Figure:
    """Draw a row for each concept: its closest pictures, random ones, and crops of its best places.

    A picture is as close as its highest-scoring place. The closest show what a concept is, and the
    random ones, which are never among them, how it fares on an ordinary picture. The crops come
    from the closest pictures, one from each, with the mask outlined; one in which the concept is
    not active is faded.

    Parameters
    ----------
    concepts : ConceptMaps
        Preferably of pictures that took no part in discovery. A fitted method will also do, with
        its `images` and their `features` (N, H, W, F).
    relevance : (N, K), optional
        Sorts the rows by its mean, largest first, and captions rows and pictures.
    n_closest, n_random, n_crops : int
        Pictures of each kind in a row; any may be 0. More than three crops are stacked in pairs.
    style : {"region", "heat", "outline"}
        The mask in true colour and the rest faded; heat in red over the grey picture, with a colour
        bar; or the mask's outline alone. Heat compares pictures along a row, not rows.
    subset : concept indices, optional
        The rows to draw, in this order unless `relevance` sorts them.
    titles : K strings, optional
        Head the rows in place of the concepts' names.
    captions : (N, K) numbers or strings, optional
        Written under the pictures, in place of their relevance.
    random_state : int, Generator or None
        Picks the random pictures, which the rows share where they can.

    Returns
    -------
    Figure
    """
    maps, style = as_maps(concepts, images, features), check_choice(style, "style", STYLES)
    count, k = len(maps), maps.scores.shape[-1]
    n_closest = min(check_int(n_closest, "n_closest", 0), count)
    n_random = min(check_int(n_random, "n_random", 0), count - n_closest)
    n_crops = min(check_int(n_crops, "n_crops", 0, 24), count)
    check_int(n_closest + n_random + n_crops, "n_closest + n_random + n_crops")
    order = [check_int(i, "subset", 0, k - 1) for i in (range(k) if subset is None else subset)]
    drawn = len(order) * max(n_closest + n_random, 1)
    check_int(drawn, "the number of pictures drawn", maximum=MAX_PICTURES)
    headings = labels(titles, "titles", k)
    headings += [maps.concepts.names_[i] + maps.concepts.hint(i) for i in range(len(headings), k)]
    if relevance is not None:
        relevance = per_concept(relevance, "relevance", maps)
        mean = np.ma.masked_invalid(relevance.astype(float)).mean(0).filled(np.nan)
        order.sort(key=lambda i: (np.isnan(mean[i]), -mean[i]))
        headings = [f"{headings[i]}: mean relevance {_caption(mean[i])}" for i in range(k)]
    captions = relevance if captions is None else per_concept(captions, "captions", maps)
    active, shuffled = maps.active, as_rng(random_state).permutation(count)
    for i in np.flatnonzero(~active.any(axis=0)):
        headings[i] += " (not active in these pictures)"

    # Widths are in units of a picture's width, and each group is set off by a wider gap.
    stack = 2 if n_crops > 3 else 1
    aspect, across = np.clip(np.divide(*maps.images.shape[2:]), 0.5, 2), -(-n_crops // stack)
    units = {"closest": n_closest, "random": n_random, "best places": across * aspect / stack}
    groups = [name for name in units if units[name]]
    pitch = min(
        LARGEST / max(1, aspect), (WIDTH - 2 * GAP * (len(groups) - 1)) / sum(units.values())
    )
    edges = np.cumsum([GAP / 2] + [units[name] * pitch + 2 * GAP for name in groups])
    starts = dict(zip(groups, edges.tolist(), strict=False))
    tall, below = pitch * aspect - GAP, GAP + (LINE if captions is not None else 0)
    width, foot = edges[-1] - 2.5 * GAP, 2 * LINE if style == "heat" else 0
    headings = [fit(headings[i], width - GAP / 2, 6, weight="bold") for i in order]
    rises = np.cumsum([room([heading]) + tall + below for heading in headings])
    height = rises[-1] + LINE + GAP + foot
    figure = plt.figure(figsize=(width, height), layout="none")
    for name, left in starts.items():
        middle = left + (units[name] * pitch - GAP) / 2
        write(figure, middle, height - LINE, name, ha="center", style="italic")
    for concept, heading, rise in zip(order, headings, rises, strict=True):
        bottom = foot + rises[-1] - rise + below
        write(figure, GAP / 2, bottom + tall + GAP / 2, heading, weight="bold")
        ranked = closest_pictures(maps, concept)
        others = shuffled[~np.isin(shuffled, ranked[:n_closest])]
        for name, rows in (("closest", ranked[:n_closest]), ("random", others[:n_random])):
            tiles = concept_tiles(maps, concept, rows, style) if len(rows) else ()
            for j, tile in enumerate(tiles):
                left = starts[name] + j * pitch
                place(figure, tile.transpose(1, 2, 0), (left, bottom, pitch - GAP, tall))
                if captions is not None:
                    text = fit(_caption(captions[rows[j], concept]), pitch, 1, 10)
                    middle = left + (pitch - GAP) / 2
                    write(figure, middle, bottom - LINE, text, ha="center", fontsize=10)
        step = (tall + GAP) / stack
        crops = concept_crops(maps, concept, n_crops, outline=True) if n_crops else ()
        for j, crop in enumerate(crops):
            crop = crop.transpose(1, 2, 0)
            left, up = starts["best places"] + j % across * step, (stack - 1 - j // across) * step
            shown = crop if active[ranked[j], concept] else fade(crop / 255)
            place(figure, shown, (left, bottom + up, step - GAP, step - GAP))
    if style == "heat":
        _color_bar(figure, width)
    return figure


def as_maps(
    concepts: ConceptMaps | Concepts, images: object, features: ArrayLike | None
) -> ConceptMaps:
    """Return `ConceptMaps` as they are, or make them from a fitted method and its inputs."""
    if isinstance(concepts, ConceptMaps):
        if images is not None or features is not None:
            raise TypeError("After ConceptMaps, give the other arguments by name: relevance=...")
        return concepts
    if images is None or features is None:
        raise ValueError("Give concepts.locate(network, pictures), or images and features too.")
    return ConceptMaps(concepts, images, features)


def per_concept(values: ArrayLike, name: str, maps: ConceptMaps) -> Array:
    """Return `values` as an array with an entry for each picture and concept of `maps`."""
    array, shape = to_numpy(values), (len(maps), maps.scores.shape[-1])
    if array.shape != shape:
        raise ValueError(
            f"{name} must have shape {shape}, pictures by concepts, got {array.shape}."
        )
    return array


def _color_bar(figure: Figure, width: float) -> None:
    length = width / 4
    ramp = tint(np.full((1, 256, 1), 0.8), np.linspace(0, 1, 256)[None])
    left = (width - length) / 2
    place(figure, ramp, (left, LINE / 2, length, 0.7 * LINE)).set_aspect("auto")
    write(figure, left - GAP, LINE / 2, "median score", ha="right", fontsize=10)
    write(figure, left + length + GAP, LINE / 2, "99th percentile", fontsize=10)


def _caption(value: object) -> str:
    if not isinstance(value, float | np.floating):
        return str(value)
    if np.isnan(value):
        return "undefined"
    return f"{value + 0.0:.2g}" if abs(float(value)) < 0.1 else f"{value:.2f}"
