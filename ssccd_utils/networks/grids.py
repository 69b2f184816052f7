"""Checking that a layer's cells are places of the picture, and choosing among those that are.

A shape proves nothing: tokens may be shuffled, mirrored or in the order of their windows, and a
detector's 100 queries look like 10 x 10. So the model is shown two made-up pictures, and three that
are joined from a half of each. Every cell must resemble the picture that lies on its own side.
"""

import contextlib
import math
from collections.abc import Iterable
from difflib import get_close_matches
from functools import partial

import torch
from torch import Tensor, nn

from .feeding import Feed
from .layers import Layer, outline
from .modules import hooked, output_of, seeded

SEAMS = ((0, 1), (1, 0), (1, 1))  # the normal (down, across) of each seam; all cross the centre
SAMPLED_SIDE, SAMPLED_WIDTH = 16, 192  # how many rows, columns and channels are compared
# The main layers of ResNet50, ViT-B and DINOv2 correlate with their side by 0.65 or more.
MIN_CORRELATION, MAX_MISPLACED = 0.4, 0.03


class Grids:
    """The layers of a model that look like grids. Each is checked when it is first asked for."""

    def __init__(
        self, model: nn.Module, candidates: dict[str, Layer], feed: Feed, device: torch.device
    ) -> None:
        self.model, self.candidates, self.feed, self.device = model, candidates, feed, device
        # An edit may do what it likes with a layer that has passed before.
        self.faults: dict[str, str | None] = dict.fromkeys(getattr(model, "edited_layers", []))

    def usable(self, names: Iterable[str] | None = None) -> dict[str, Layer]:
        """Those of `names`, in the model's order, or of all layers, that pass the check."""
        names = list(self.candidates if names is None else names)
        if new := {name: self.candidates[name] for name in names if name not in self.faults}:
            for name, samples in self._sample(new).items():
                self.faults[name] = find_fault(samples, new[name])
        return {name: self.candidates[name] for name in names if self.faults[name] is None}

    def main(self) -> dict[str, Layer]:
        """The outermost usable layers."""
        return self.usable(outline(self.candidates)) or self.usable(outline(self.usable()))

    def choose(self, name: object) -> Layer:
        """Look up a layer, or say why it will not do and which would."""
        if name is None:
            problem = "No layer was named."
        elif not isinstance(name, str):
            problem = f"layer must be a name, got {type(name).__name__}."
        elif name in self.candidates:
            if self.usable([name]):
                return self.candidates[name]
            problem = f"layer={name!r} is no map of the picture: {self.faults[name]}"
        elif repeats := [other for other in self.candidates if other.startswith(f"{name}#")]:
            raise ValueError(
                f"layer={name!r} is called more than once in a forward pass. Choose one of its "
                f"calls ({', '.join(map(repr, repeats))}) or the block around it."
            )
        elif name in dict(self.model.named_modules()):
            problem = f"layer={name!r} gives no spatial grid of features, or is never called."
        else:
            close = self.usable(get_close_matches(name, list(self.candidates), n=1))
            problem = f"The model has no layer {name!r}." + "".join(f" Is it {c!r}?" for c in close)
        if not (main := self.main()):
            raise ValueError(
                f"{problem} No module of this model returns feature maps or patch tokens in the "
                "picture's order."
            )
        listed = ", ".join(f"{n!r} ({'x'.join(map(str, main[n].shape))})" for n in main)
        raise ValueError(
            f"{problem} Choose from {listed}. Network(model).layers(inner=True) lists them all."
        )

    def _sample(self, layers: dict[str, Layer]) -> dict[str, list[Tensor]]:
        """Run the six pictures, two at a time and only as far as the last of `layers`."""
        samples: dict[str, list[Tensor]] = {name: [] for name in layers}
        *_, last = layers.values()

        def keep(name: str, output: object) -> None:
            layer = layers[name]
            # Where the number of tokens depends on the picture, the samples stay incomplete.
            with contextlib.suppress(RuntimeError, IndexError):
                if (features := layer.read(output)).shape == (2, *layer.shape):
                    rows, columns = map(_spread, layer.shape[:2])
                    step = math.ceil(layer.shape[2] / SAMPLED_WIDTH)
                    samples[name] += features[..., ::step][:, rows[:, None], columns].cpu()

        with torch.no_grad(), seeded():
            for pair in _pictures(self.feed.shape[1:]).split(2):
                with contextlib.ExitStack() as hooks:
                    for name, layer in layers.items():
                        hooks.enter_context(hooked(self.model, layer.call, partial(keep, name)))
                    output_of(self.model, last.call, self.feed.normalize(pair.to(self.device)))
        return samples


def find_fault(samples: list[Tensor], layer: Layer) -> str | None:
    """Why a layer with these features for `_pictures` is no map of the picture, if it is none."""
    if len(samples) < 6:
        return "its shape, or whether it is called, depends on the picture."
    first, second, *joined, again = (sample.double() for sample in samples)
    change, rounding = (first - second).norm(), 1e-6 * first.norm()
    if not change.isfinite():
        return None  # reported, as what it is, with the features
    if (first - again).norm() > 0.01 * change + 10 * rounding:
        return (
            "the same picture gave different features twice. Turn off what is random even in "
            "evaluation mode (dropout, noise, the shuffling of a masked autoencoder) or depends on "
            "the rest of the batch."
        )
    if change <= 10 * rounding:  # a silent map, as in an untrained network, has nothing misplaced
        is_flat_map = len(layer.axes) == 4 and (first - first[0, 0]).norm() <= 10 * rounding
        return None if layer.convolved or is_flat_map else "it does not change with the picture."
    if _gap(first, second).norm() <= rounding:
        return "a change anywhere in the picture changes all its cells alike."
    height, width, _ = layer.shape
    down, across = (_spread(height) + 0.5) / height - 0.5, (_spread(width) + 0.5) / width - 0.5
    for (a, b), mixed in zip(SEAMS, joined, strict=True):
        to_first, to_second = _gap(mixed, first), _gap(mixed, second)
        live = to_first + to_second > 1e-6 * first.norm(dim=-1)
        lean = ((to_first - to_second) / (to_first + to_second))[live]  # 1: as in the second
        side = (a * down[:, None] + b * across)[live]
        if not _follows(lean, side, layer, a / height + b / width):
            return (
                "a change at one place of the picture does not show at that place of its grid. Its "
                "cells are in another order (mirrored, transposed, shifted, shuffled or by "
                "windows), or are no places at all, like attention heads and object queries."
            )
    return None


def _follows(lean: Tensor, side: Tensor, layer: Layer, cell: float) -> bool:
    """Whether cells lean to the picture on their `side` of a seam. One `cell`'s slip is allowed."""
    far = side.abs() > 0.99 * cell
    misplaced = (lean * side.sign() < -0.7)[far].sum() / far.sum().clamp(min=1)
    behind, before = lean[side > 1e-6], lean[side < -1e-6]
    if not len(behind) or not len(before):
        return bool(misplaced <= MAX_MISPLACED)
    contrast, spread = (behind.mean() - before.mean()) / 2, torch.cat([behind, before]).std()
    # A CNN's last cells may each see the whole picture, so there only a clear no counts.
    if layer.convolved:
        return bool(misplaced <= 0.25 and contrast > -0.25)
    if len(layer.axes) == 4 and layer.shape[0] * layer.shape[1] < 9 and spread < 0.5:
        return bool(contrast > -0.25)
    return bool(misplaced <= MAX_MISPLACED and contrast > MIN_CORRELATION * spread)


def _gap(one: Tensor, other: Tensor) -> Tensor:
    """How far each cell has moved, apart from what attention or a gate adds to all of them."""
    difference = one - other
    return (difference - difference.flatten(0, 1).median(dim=0).values).norm(dim=-1)


def _spread(length: int) -> Tensor:
    return torch.linspace(0, length - 1, min(length, SAMPLED_SIDE)).round().long()


def _pictures(size: tuple[int, ...]) -> Tensor:
    """Two pictures of coloured noise at all scales, the three joined ones, and the first again."""
    generator = torch.Generator().manual_seed(0)
    noise = torch.zeros(2, 3, *size)
    for side in {min(side, *size) for side in (8, 16, 48, *size)}:
        coarse = torch.randn(2, 3, side, side, generator=generator)
        noise += nn.functional.interpolate(coarse, size)
    first, second = (0.5 + 0.4 * noise / noise.std()).clamp(0, 1)
    down, across = ((torch.arange(side) - (side - 1) / 2) / side for side in size)
    joined = [torch.where(a * down[:, None] + b * across > 0, second, first) for a, b in SEAMS]
    return torch.stack([first, second, *joined, first])
