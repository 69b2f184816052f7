"""Who says how a model is fed: the user, or what its makers publish. Nothing is guessed."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor, nn

from .._core.validation import check_array, check_int, to_numpy
from ..data.sources import Picture, Source
from .feeding import Feed, Transform, is_input, rounded
from .hub import hub_file

Size = int | tuple[int, int]
Channels = float | Sequence[float]
UNSTATED = (
    "Nothing says how this model is fed. Add transform=your_transform, the one that it is "
    "evaluated with; or size=, mean= and std=, as in size=224, mean=(0.485, 0.456, 0.406), "
    "std=(0.229, 0.224, 0.225) for ImageNet's way, or mean=0, std=1 for plain pixels in [0, 1]. A "
    "Dataset of tensors needs neither, and other ready tensors need transform=lambda x: x."
)


def choose_feed(
    model: nn.Module,
    named: bool,
    transform: Transform | None,
    size: Size | None,
    mean: Channels | None,
    std: Channels | None,
) -> Feed | None:
    """The feed that the arguments of `Network` state, with the published one filling gaps."""
    first = next((m.in_channels for m in model.modules() if isinstance(m, nn.Conv2d)), 3)
    mode = {1: "L", 4: "RGBA"}.get(first, "RGB")
    stated = [v is not None for v in (size, mean, std)]
    if transform is not None:
        if any(stated) or not callable(transform):
            raise ValueError("Give a function as transform, or size, mean and std; not both.")
        return Feed("transform", transform=transform, mode=mode, settled=False)
    feed = published(model)
    if feed is not None and not any(stated):
        # A timm model that was only named has no pipeline, and gets the square of `load_images`.
        square = first != 3 or (named and hasattr(model, "pretrained_cfg"))
        return replace(feed, mode=mode, transform=None if square else feed.transform)
    if feed is None and not all(stated):
        if any(stated):
            raise ValueError(f"Give all three of size, mean and std. {UNSTATED}")
        return None
    feed = replace(feed or Feed(""), origin="settings", transform=None)
    if size is not None:
        feed.squeeze = isinstance(size, tuple | list)
        height, width = size if isinstance(size, tuple | list) else (size, size)
        feed.shape = (3, *(check_int(side, "size", maximum=4096) for side in (height, width)))
    feed.mean = feed.mean if mean is None else _per_channel(mean, "mean")
    feed.std = feed.std if std is None else _per_channel(std, "std")
    if min(feed.std) <= 0:
        raise ValueError(f"std must be positive, got {std!r}.")
    return feed


def is_ready_made(feed: Feed | None, source: Source, first: Picture | None, named: bool) -> bool:
    """Whether a source that begins with `first` is a Dataset of the model's very inputs.

    It is not if the user has stated size, mean and std, nor if it holds plain pixels for a model
    that was only `named`.
    """
    if source.dataset is None or not is_input(first) or (feed and feed.origin == "settings"):
        return False
    values = to_numpy(first)
    if feed and feed.origin == "transform":
        own = getattr(source.dataset, "transform", None) is feed.transform
        if not own and values.dtype.kind == "f":
            raise ValueError(
                "The Dataset gives tensors of its own making, so leave out transform=."
            )
        return own
    if feed and feed.origin == "published" and values.min() >= 0:
        if named or values.dtype.kind != "f":
            return False
        if values.max() <= 1 and any(feed.mean):
            warnings.warn(
                "The Dataset's tensors reach the model as they are, without the normalisation that "
                f"it publishes. If it needs that, pass mean={feed.mean}, std={feed.std}.",
                stacklevel=5,
            )
    return True


def remember(model: nn.Module, size: Sequence[int], mean: Tensor, std: Tensor) -> None:
    """Note on `model`, in plain values that pickle with it, how it was fed in training."""
    side = size[0] if size[0] == size[1] else tuple(size)
    stated = {"size": side, "mean": mean.flatten().tolist(), "std": std.flatten().tolist()}
    vars(model)["trained_on"] = stated


def published(model: nn.Module) -> Feed | None:
    """What `train`, timm, Transformers or torchvision states for this very model."""
    if stated := vars(model).get("trained_on"):
        shape = (3, *np.broadcast_to(stated["size"], 2).tolist())
        mean, std = (_per_channel(stated[name], name) for name in ("mean", "std"))
        return Feed("published", shape, mean, std, squeeze=shape[1] != shape[2])
    if isinstance(getattr(model, "pretrained_cfg", None), dict):
        return _from_timm(model)
    if name := getattr(model, "name_or_path", None):
        return _from_transformers(str(name))
    if type(model).__module__.startswith("torchvision.models."):
        return _from_torchvision(model)
    return None


def _from_timm(model: nn.Module) -> Feed:
    from timm.data import create_transform, resolve_model_data_config

    config = resolve_model_data_config(model)
    size = getattr(getattr(model, "patch_embed", None), "img_size", None) or config["input_size"]
    shape, (mean, std) = (3, *size[-2:]), (_per_channel(config[n], n) for n in ("mean", "std"))
    transform = create_transform(**config | {"input_size": shape})
    return Feed("published", shape, mean, std, squeeze=shape[1] != shape[2], transform=transform)


def _from_transformers(name: str) -> Feed | None:
    from transformers import AutoImageProcessor

    if not (file := hub_file(name, "preprocessor_config.json")):
        return None
    processor = AutoImageProcessor.from_pretrained(Path(file).parent, trust_remote_code=False)

    def transform(picture: Image.Image) -> Tensor:
        return processor(picture, return_tensors="pt")["pixel_values"][0]

    # The processor's settings would not do: some flip the channels, or divide twice.
    like = Image.new("RGB", (224, 224))
    feed = Feed("published", tuple(transform(like).shape), transform=transform)
    feed.measure(like)
    for name in ("mean", "std"):
        own = rounded(np.array(getattr(processor, f"image_{name}", None) or 0.0))
        if np.allclose(own, getattr(feed, name), atol=1e-5):
            setattr(feed, name, own)
    return feed


def _from_torchvision(model: nn.Module) -> Feed | None:
    """A module does not say which weights it holds, so all that fit it must agree."""
    from torchvision.models import WeightsEnum

    count = sum(parameter.numel() for parameter in model.parameters())
    kinds = [k for k in WeightsEnum.__subclasses__() if k.__module__ == type(model).__module__]
    found = [w.transforms() for kind in kinds for w in kind if w.meta["num_params"] == count]
    if len(set(map(repr, found))) != 1 or not hasattr(found[0], "crop_size"):
        return None
    shape, mean, std = (3, *found[0].crop_size * 2), tuple(found[0].mean), tuple(found[0].std)
    return Feed("published", shape, mean, std, transform=found[0])


def _per_channel(values: object, name: str) -> tuple[float, ...]:
    array = check_array(values, name, dtype=np.float64).reshape(-1)
    if len(array) not in (1, 3):
        raise ValueError(f"{name} must be one number or three, one a channel; got {values!r}.")
    return rounded(array)
