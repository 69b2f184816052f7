"""A waterfall from a reference to one picture's margin, each step beside its region."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

from .._core.validation import Array
from ..discovery import upsample
from .layout import GAP, fit, place, write
from .output import rounded
from .overlay import as_picture, spotlight
from .style import COLORS, WIDTH
from .tiles import square_at_peak

ROW, FOOT, TEXT = 0.8, 0.65, 1.55  # inches: a row, the axis below the rows, the rows' names
FOR, AGAINST, TOTAL = COLORS[0], COLORS[3], "#555555"


def plot_waterfall(
    image: Array, start: float, steps: Sequence[tuple[str, float, Array]], names: tuple[str, str]
) -> Figure:
    """Draw `start`, each step (name, size, bool region (h, w)), and the margin that they reach."""
    picture, count = as_picture(image), len(steps) + 2
    levels = np.cumsum([start, *(size for _, size, _ in steps)])
    rows = [("reference", 0.0, start), *((n, levels[i], s) for i, (n, s, _) in enumerate(steps))]
    rows.append(("this picture", 0.0, levels[-1]))
    height, left = count * ROW + FOOT, TEXT + 2 * ROW + 0.15
    figure = plt.figure(figsize=(WIDTH, height), layout="none")
    axes = figure.add_axes((left / WIDTH, FOOT / height, 0.99 - left / WIDTH, 1 - FOOT / height))
    for row, (name, base, size) in enumerate(rows):
        bottom, side = height - (row + 1) * ROW + GAP / 2, ROW - GAP
        is_step = 0 < row < count - 1
        color = (FOR if size > 0 else AGAINST) if is_step else TOTAL
        axes.barh(row, size, 0.5, left=base, color=color)
        axes.annotate(
            f"{rounded(size):+.2f}",
            (max(base, base + size), row),
            xytext=(4, 0),
            textcoords="offset points",
            va="center",
            fontsize=10,
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 1},
        )
        name = fit(" ".join(name.split()), TEXT - 2 * GAP, 2)
        write(figure, TEXT - 2 * GAP, bottom + side / 2, name, ha="right", va="center")
        if row < count - 1:
            axes.plot([levels[row]] * 2, [row + 0.25, row + 0.75], color=TOTAL, linewidth=0.8)
        if is_step:
            region = steps[row - 1][2][None, ..., None].astype(np.float32)
            inside = upsample(region, picture.shape[:2])[0, ..., 0] >= 0.45
            place(figure, spotlight(picture, inside, color), (TEXT, bottom, side, side))
            if inside.any():
                place(figure, _crop(picture, inside), (TEXT + ROW, bottom, side, side))
        elif row:
            place(figure, picture, (TEXT, bottom, side, side))
    low, high = min(0, levels.min()), max(0, levels.max())
    span = (high - low) or 1
    axes.set(xlim=(low - 0.05 * span, high + 0.2 * span), ylim=(count - 0.5, -0.5), yticks=[])
    axes.axvline(0, color="black", linewidth=0.8)
    axes.spines[["left", "top", "right"]].set_visible(False)
    own, other = (" ".join(name.split()) for name in names)
    label = fit(f"logit of {own}\nminus logit of {other}", 0.99 * WIDTH - left, 1, 10)
    axes.set_xlabel(label, parse_math=False, fontsize=10, labelpad=2)
    return figure


def _crop(picture: Array, inside: Array) -> Array:
    """A third of the picture's shorter side, where the region is densest."""
    side = max(1, min(inside.shape) // 3)
    density = ndimage.gaussian_filter(inside.astype(float), side / 4, mode="constant")
    left, top, right, bottom = square_at_peak(density, side)
    return picture[top:bottom, left:right]
