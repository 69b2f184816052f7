"""Layers that are shaped like a grid, and reading or replacing their features."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from .modules import INPUT, Call, hooked, map_tensors, output_of, tensors_in

Patches = dict[int, tuple[int, ...] | None]  # for T tokens: the first patch, height and width
MAX_SKEW = 0.25  # how far the logarithm of a grid's proportions may be from the picture's


@dataclass(frozen=True)
class Layer:
    """Where a grid of feature vectors sits in the output of one call of one module.

    `axes` reorders that tensor to (B, H, W, F) or, for tokens, to (B, T, F); the H * W tokens from
    `first_token` on are the patches, and the others are class and register tokens. A layer is
    `convolved` if the picture came to it by operations alone that cannot reorder places.
    """

    shape: tuple[int, int, int]
    axes: tuple[int, ...]
    first_token: int = 0
    call: Call = INPUT
    position: int = 0
    convolved: bool = False

    def read(self, output: object) -> Tensor:
        """The features (B, H, W, F) in the module's output, as a view."""
        tensor = tensors_in(output)[self.position].permute(self.axes)
        if tensor.ndim == 4:
            return tensor
        height, width, _ = self.shape
        return tensor.narrow(1, self.first_token, height * width).unflatten(1, (height, width))

    def write(self, output: object, features: Tensor) -> object:
        """The module's output with a copy of `features` in place of its own."""
        old = tensors_in(output)[self.position]
        if old.ndim == 4:
            new = features.clone(memory_format=torch.contiguous_format)
        else:
            tokens, patches = old.permute(self.axes), features.flatten(1, 2)
            after = self.first_token + patches.shape[1]
            new = torch.cat([tokens[:, : self.first_token], patches, tokens[:, after:]], dim=1)
        new = new.permute([self.axes.index(axis) for axis in range(old.ndim)])
        if old[:1].is_contiguous():  # what follows may rely on it, by calling .view
            new = new.contiguous()
        return map_tensors(lambda tensor: new if tensor is old else tensor, output)

    def edited(self, model: nn.Module, edit: Callable[[Tensor], Tensor]) -> RemovableHandle:
        """A context for one forward pass, in which `edit` maps the layer's features to new ones."""
        return hooked(model, self.call, lambda output: self.write(output, edit(self.read(output))))

    def features(self, model: nn.Module, inputs: Tensor) -> Tensor:
        """Run `model` only as far as this layer."""
        if (output := output_of(model, self.call, inputs)) is None:
            raise RuntimeError(f"The model did not call {self.call.module!r} for these pictures.")
        return self.read(output)


def _skew(height: int, width: int, aspect: float) -> float:
    return abs(math.log(height / width / aspect))


def map_grid(tensor: Tensor, aspect: float, convolved: bool) -> Layer | None:
    """Read a tensor as (B, F, H, W) or (B, H, W, F), whichever has the picture's proportions."""
    if tensor.ndim != 4 or len(tensor) != 2 or not tensor.is_floating_point() or not tensor.numel():
        return None
    _, a, b, c = tensor.shape
    channels_last = not convolved and _skew(a, b, aspect) < min(_skew(b, c, aspect), MAX_SKEW)
    if a == b == c > 1:  # on the flat picture, values differ between channels more than places
        down, middle, along = (float(tensor[0].diff(dim=axis).abs().mean()) for axis in range(3))
        channels_last = along > 1.5 * max(down, middle)
    layer = Layer((a, b, c), (0, 1, 2, 3)) if channels_last else Layer((b, c, a), (0, 2, 3, 1))
    return layer if min(layer.shape[:2]) > 1 else None


def token_grid(tensor: Tensor, aspect: float, patches: Patches) -> Layer | None:
    """Read a tensor as (B, T, F) or (T, B, F), and note in `patches` where its patches lie."""
    if tensor.ndim != 3 or 2 not in tensor.shape[:2] or not tensor.is_floating_point():
        return None
    axes = (0, 1, 2) if len(tensor) == 2 else (1, 0, 2)
    tokens = tensor.permute(axes)
    _, length, width = tokens.shape
    if length not in patches:
        # Where a sequence first appears, class and register tokens have not yet seen the picture.
        varying = (tokens[0] != tokens[1]).any(dim=1).nonzero().flatten().tolist()
        if not varying:
            return None
        # Where all vary, up to two class tokens may have been carried on from a finer grid.
        firsts = range(3) if len(varying) == length else varying[:1]
        grids = [
            (_skew(height, count // height, aspect), first, height, count // height)
            for first in firsts
            for count in [varying[-1] + 1 - first]
            for height in range(2, count // 2 + 1)
            if count % height == 0 and count <= len(varying)
        ]
        skew, *best = min(grids, default=[math.inf])
        patches[length] = tuple(map(int, best)) if skew < MAX_SKEW * (aspect != 1) + 1e-9 else None
    if (grid := patches[length]) is None:
        return None
    return Layer((grid[1], grid[2], width), axes, first_token=grid[0])


def outline(layers: dict[str, Layer]) -> list[str]:
    """The outermost layers, after opening any that holds most of the model, such as "blocks"."""
    inside = {name: [other for other in layers if other.startswith(f"{name}.")] for name in layers}
    closed = (names for names in inside.values() if len(names) <= len(layers) / 2)
    hidden = {name for names in closed for name in names}
    return [name for name in layers if name not in hidden]
