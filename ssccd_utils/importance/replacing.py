"""The one way to replace a region of a picture or of its features, and run the model again."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .._core.validation import Array, check_choice, to_numpy, to_tensor
from ..networks import Network
from ..networks.head import Head

Fill = str | Array
FILLS = ("inpaint", "gray")
GRAY = 117  # ACE's value, close to the mean intensity of ImageNet
INPAINT_RADIUS = 3


class Replacer:
    """One picture whose regions are replaced: in its `features` if they are given, else in pixels.

    Regions are bool (M, h, w), over the layer's cells or the picture's pixels. A fill is "inpaint"
    or "gray"; or what goes into the regions, one for all or one for each: features (H, W, F), or
    pixels (3, H, W) from 0 to 255. Outside its region the model's input is untouched.
    Where nothing bypasses the layer, one `head` may be given to all pictures.

    Attributes
    ----------
    own : tensor
        The features (H, W, F), or the model's input (C, H, W).
    run : callable
        Maps a batch of such tensors to logits (B, C), differentiably.
    """

    def __init__(
        self,
        network: Network,
        image: Array,
        features: Array | None = None,
        head: Head | None = None,
    ) -> None:
        self.network, self.image, self.in_pixels = network, image, features is None
        if features is None:
            model, scores = network._runner.refresh(), network._scores()
            self.own = network._runner.inputs(image[None])[0]
            self.run = lambda batch: scores.run(model, batch.contiguous().clone())
        else:
            self.own, self.run = to_tensor(features, network.device), head or network.head(image)

    def tensor(self, values: Array) -> Tensor:
        """A batch of features, or of pixels from 0 to 255, in the terms of `own`."""
        if self.in_pixels:
            return self.network._runner.inputs(values)
        return to_tensor(values).float().to(self.own.device)

    def replaced(self, regions: Array, fill: Fill) -> Iterator[Tensor]:
        """Yield batches of `own`, each copy with one region replaced."""
        step = self.network.batch_size if self.in_pixels else self.network._head_batch
        for start in range(0, len(regions), step):
            rows = slice(start, start + step)
            if isinstance(fill, str):
                values = remove_regions(self.image, regions[rows], fill)
            else:
                values = fill[rows] if fill.ndim == 4 else fill[None]
            holes = to_tensor(regions[rows], self.own.device).unsqueeze(1 if self.in_pixels else 3)
            yield torch.where(holes, self.tensor(values), self.own)

    @torch.no_grad()
    def logits(self, regions: Array | None = None, fill: Fill = "gray") -> Tensor:
        """The logits (M, C), on the CPU, with each region replaced; without regions, (1, C)."""
        batches = [self.own[None]] if regions is None else self.replaced(regions, fill)
        logits = torch.cat([self.run(batch).cpu() for batch in batches])
        if not logits.isfinite().all():
            raise ValueError(
                "The logits are not finite once a region is replaced; perhaps the model needs its "
                "features to be positive. Choose another layer."
            )
        return logits


def remove_regions(image: ArrayLike, regions: ArrayLike, fill: str = "inpaint") -> Array:
    """Return one copy of a picture for each region, with that region removed.

    Parameters
    ----------
    image : (3, H, W) uint8 array
    regions : (M, H, W) bool array
    fill : {"inpaint", "gray"}
        "inpaint" continues the region's rim inwards by OpenCV's Navier-Stokes method (Bertalmio
        et al., 2001, as cited by Vielhaben et al., 2022). A region that covers the whole picture
        has no rim, and turns grey.

    Returns
    -------
    (M, 3, H, W) uint8 array
    """
    check_choice(fill, "fill", FILLS)
    image, regions = to_numpy(image), to_numpy(regions)
    if image.dtype != np.uint8 or image.ndim != 3 or len(image) != 3:
        raise ValueError(
            f"image must be one uint8 picture of shape (3, H, W), got {image.dtype} {image.shape}. "
            "load_images makes such pictures."
        )
    if regions.dtype != bool or regions.shape[1:] != image.shape[1:]:
        raise ValueError(
            f"regions must be bool of shape (M, {image.shape[1]}, {image.shape[2]}), "
            f"got {regions.dtype} {regions.shape}."
        )
    # Greying comes first, so that nothing of the removed region can reach the inpainting.
    pictures = np.where(regions[:, None], np.uint8(GRAY), image)
    if fill == "inpaint":
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            for index, picture in enumerate(pool.map(_inpaint, pictures, regions)):
                pictures[index] = picture
    return pictures


def _inpaint(picture: Array, region: Array) -> Array:
    import cv2

    if region.all() or not region.any():
        return picture
    rows = np.ascontiguousarray(picture.transpose(1, 2, 0))
    holes = np.ascontiguousarray(region, dtype=np.uint8)
    return cv2.inpaint(rows, holes, INPAINT_RADIUS, cv2.INPAINT_NS).transpose(2, 0, 1)
