"""A small convolutional network that learns the drawn scenes in seconds."""

from collections import OrderedDict
from functools import lru_cache, partial

import numpy as np
import torch
from torch import nn

from ..._core.devices import Device
from ..._core.validation import check_int, check_real
from ...data.sets.scenes import DECIDING_PART, SCENE_KINDS, scenes
from ..modules import seeded
from ..network import Network
from .training import train

MEAN, STD = (0.5, 0.5, 0.5), (0.25, 0.25, 0.25)
TRAINING_PICTURES = 1536
TRAINING_SEED = 2_203_060_431  # far from the seeds that people try, so their scenes are unseen
TAUGHT_PARTS = ("trees", "body", "wheels", "windows")
CLASS_REPEATS = 192


def scene_cnn(n_outputs: int = 4, random_state: int = 0) -> nn.Sequential:
    """Return the untrained network, with initial weights that depend on `random_state` alone.

    On a 64-pixel picture its layers give (H, W, F) = (32, 32, 16) at "block1", (16, 16, 32) at
    "block2", (16, 16, 64) at "block3" and (8, 8, 128) at "block4". Global average pooling and the
    linear layer "head" turn the last into `n_outputs` logits.
    """
    n_outputs = check_int(n_outputs, "n_outputs")
    shapes = [(3, 16, 5, 2), (16, 32, 3, 2), (32, 64, 3, 1), (64, 128, 3, 2)]
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    with seeded(check_int(random_state, "random_state", minimum=0)):
        for index, (inputs, outputs, side, stride) in enumerate(shapes, start=1):
            convolution = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False)
            layers[f"block{index}"] = nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())
        layers.update(pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten())
        layers["head"] = nn.Linear(shapes[-1][1], n_outputs)
    return nn.Sequential(layers).eval()


def scene_network(
    layer: str = "block3", watermark: float = 0.0, device: Device = None, *, parts: bool = False
) -> Network:
    """Return `scene_cnn`, trained to tell the four kinds of scene apart, cut at `layer`.

    The first call trains it, and later calls read the cache.

    Parameters
    ----------
    layer : str
        "block3" (16, 16, 64) shows the parts; "block4" (8, 8, 128) feeds pooling and the head.
    watermark : float
        Passed to `scenes` for the training pictures. At 1, the network leans on the stamp and
        gets about half of the clean scenes wrong, although its features still tell the loads apart.
    device : optional
        Where the network runs; the GPU if there is one.
    parts : bool
        A network that sees class labels alone has no use for wheels or windows, and its concepts
        are the load, the sky and the road. With True, "block3" is also taught to mark the trees,
        body, wheels, windows and load, so these are known to be there for a method to find. They
        form tight clusters, which `SSCCD` maps well only with `center=False`.
    """
    model = scene_cnn(len(SCENE_KINDS))
    model.load_state_dict(_trained(check_real(watermark, "watermark", 0, 1), bool(parts)))
    return Network(model, layer=layer, size=64, mean=MEAN, std=STD, device=device)


class _WithParts(nn.Module):
    """The class logits, repeated to weigh more, then a logit for each part at each location."""

    def __init__(self, model: nn.Sequential) -> None:
        super().__init__()
        self.model = model
        with seeded():
            self.marks = nn.Conv2d(64, len(TAUGHT_PARTS) + 1, 1)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        features = self.model[:3](pixels)
        logits = self.model[3:](features).repeat(1, CLASS_REPEATS)
        return torch.cat([logits, self.marks(features).flatten(1)], dim=1)


@lru_cache(maxsize=4)
def _trained(watermark: float, parts: bool) -> dict[str, torch.Tensor]:
    data = scenes(TRAINING_PICTURES, watermark=watermark, random_state=TRAINING_SEED)
    model = scene_cnn(len(SCENE_KINDS))
    fit = partial(train, images=data.images, epochs=4, mean=MEAN, std=STD, cache=True)
    if parts:
        load = np.any([data.masks[part] for part in DECIDING_PART.values()], axis=0)
        masks = [*(data.masks[part] for part in TAUGHT_PARTS), load]
        kinds = np.tile(np.eye(len(SCENE_KINDS), dtype=bool)[data.labels], CLASS_REPEATS)
        targets = np.hstack([kinds, *(m[:, 2::4, 2::4].reshape(len(m), -1) for m in masks)])
        fit(_WithParts(model), targets=targets, learning_rate=6e-3)
    else:
        fit(model, targets=data.labels, learning_rate=3e-3)
    return model.state_dict()
