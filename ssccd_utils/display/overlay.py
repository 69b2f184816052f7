"""Regions, heat and outlines painted into a picture's pixels, which is quicker than contours."""

import numpy as np
from matplotlib.colors import to_rgb
from PIL import Image
from scipy import ndimage

from .._core.validation import Array
from ..data import as_images
from .style import COLORS

TILE = 224  # the long side, in pixels, at which pictures are painted
WARM, COLD = np.array(to_rgb("#F03B10")), np.array(to_rgb("#0060D0"))
OPACITY = 0.7  # of full heat


def as_picture(image: object) -> Array:
    """Return one picture, in any form that `as_images` takes, as uint8 (H, W, 3)."""
    pictures = as_images(image)
    if len(pictures) != 1:
        raise ValueError(f"images must be a batch of pictures; one entry holds {len(pictures)}.")
    return pictures[0].transpose(1, 2, 0)


def tile_size(picture: Array) -> tuple[int, int]:
    """The (height, width) at which a picture (H, W, 3) is painted."""
    scale = TILE / max(picture.shape[:2])
    return max(1, round(picture.shape[0] * scale)), max(1, round(picture.shape[1] * scale))


def paint(picture: Array, heat: Array | None = None, mask: Array | None = None) -> Array:
    """Return a picture (H, W, 3) with a map and masks of any resolution laid over it, as uint8.

    `heat` (h, w) runs from -1 (blue) through 0 to 1 (red), over the picture in grey, so that a red
    object is never read as heat. A `mask` (h, w) is outlined; masks (h, w, K) are each filled and
    outlined in a colour of their own.
    """
    canvas = _canvas(picture)
    if heat is not None:
        grey = 0.12 + 0.88 * canvas.mean(axis=-1, keepdims=True) ** 0.8
        canvas = tint(grey, _resize(heat.astype(np.float32), canvas.shape[:2]))
    if mask is not None:
        for index, plane in enumerate(np.atleast_3d(mask).transpose(2, 0, 1)):
            inside = _stretch(plane, canvas.shape[:2])
            rim = inside & ~ndimage.binary_erosion(inside, iterations=2)
            if mask.ndim == 2:  # black against white shows on any background
                canvas[ndimage.binary_dilation(inside, iterations=2) & ~inside] = 1
                canvas[rim] = 0
            else:
                color = np.array(to_rgb(COLORS[index % len(COLORS)]))
                canvas[inside] += 0.5 * (color - canvas[inside])
                canvas[rim] = color
    return _bytes(canvas)


def spotlight(picture: Array, mask: Array, color: str) -> Array:
    """Return a picture (H, W, 3) in true colour inside `mask`, which is outlined, else faded."""
    canvas = _canvas(picture)
    inside = _stretch(mask, canvas.shape[:2])
    canvas = np.where(inside[..., None], canvas, fade(canvas))
    # The line lies outside the region, so that it hides nothing of a small one.
    canvas[ndimage.binary_dilation(inside, iterations=3) & ~inside] = to_rgb(color)
    return _bytes(canvas)


def fade(canvas: Array) -> Array:
    """Pale a picture in [0, 1] until only its shapes remain."""
    return 0.7 + 0.26 * (0.7 * canvas.mean(axis=-1, keepdims=True) + 0.3 * canvas)


def tint(grey: Array, heat: Array) -> Array:
    """Lay heat (h, w) in [-1, 1] over a grey picture (h, w, 1) in [0, 1], giving (h, w, 3)."""
    heat = heat[..., None]
    return grey + OPACITY * np.abs(heat).clip(0, 1) * (np.where(heat > 0, WARM, COLD) - grey)


def _canvas(picture: Array) -> Array:
    return _resize(picture, tile_size(picture)) / np.float32(255)


def _bytes(canvas: Array) -> Array:
    return np.rint(255 * canvas).astype(np.uint8)


def _stretch(mask: Array, size: tuple[int, ...]) -> Array:
    return _resize(mask.astype(np.uint8), size, Image.Resampling.NEAREST) > 0


def _resize(
    array: Array, size: tuple[int, ...], method: Image.Resampling = Image.Resampling.BILINEAR
) -> Array:
    image = Image.fromarray(np.ascontiguousarray(array))
    return np.asarray(image.resize((size[1], size[0]), method))
