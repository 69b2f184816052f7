"""A model cut at a layer: the features before the cut and the head after it."""

import copy
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from .._core.archives import State
from .._core.cache import cached, fingerprint
from .._core.devices import Device, pick_device
from .._core.validation import Array, RandomState, check_int, draw_seed, to_tensor
from ..data.images import check_batch, read_each
from ..data.sources import open_source
from .editing import edited_copy
from .feeding import Feed, Seen, Transform
from .head import Head, Replay, check_gradient, find_classifier, plan_replay, reaches
from .layers import Layer
from .models import class_names, load_model
from .modules import agree, unwrap
from .outputs import Scores
from .published import Channels, Size, choose_feed
from .runner import Run, Runner

MAX_FEATURE_BYTES = 8 * 2**30
DEFAULT_GRID = 14


class Network:
    """A torch model, the way it is fed, and its cut at a named layer.

    The model itself is never run or changed. The work is done by a float32 copy in evaluation
    mode, which is renewed whenever the model's weights, settings or hooks change.

    How pictures are prepared is never guessed. `transform` says it, or `size`, `mean` and `std` do.
    Without these, a Dataset's or DataLoader's tensors reach your module unchanged, and plain
    pictures are prepared as `train`, timm, torchvision or Transformers states for that model.

    Parameters
    ----------
    model : str or nn.Module
        "resnet18" or "resnet50" (timm's a1 weights), "vgg16", any other timm name, a Transformers
        name such as "facebook/dinov2-small" or its folder, or a module that takes (B, C, H, W).
    layer : str, optional
        A name from `layers()`, such as `default_layer()`. Without one, only the logits and the
        list of layers are available.
    transform : callable, optional
        Your own function from a PIL image to the model's input (C, H, W).
    size, mean, std : optional
        One number resizes the short side and keeps the central square, and (height, width) resizes
        the whole picture. The model gets (pixels in [0, 1] - mean) / std, in grey if it runs only
        on one channel. What is left out comes from the model's published settings.
    device : optional
        Where to compute; the GPU if there is one.
    pretrained : bool
        False gives a named model random weights, drawn from `random_state`.
    output : str or int, optional
        Which entry of a dictionary or tuple holds the logits, if there are several and none is
        called "logits". Of a model that ends in a softmax or sigmoid, the logits before it are
        read. Embeddings, boxes and maps are refused as logits.
    batch_size : int, optional
        Pictures per forward pass; by default 8 on a CPU and 64 on a GPU at 224 pixels.
    cache : bool
        Whether to keep features and logits on disk, under a hash of the weights, layer and inputs.
    """

    def __init__(
        self,
        model: str | nn.Module,
        layer: str | None = None,
        *,
        transform: Transform | None = None,
        size: Size | None = None,
        mean: Channels | None = None,
        std: Channels | None = None,
        device: Device = None,
        pretrained: bool = True,
        output: str | int | None = None,
        batch_size: int | None = None,
        cache: bool = False,
        random_state: RandomState = 0,
    ) -> None:
        self.device = pick_device(device)
        if isinstance(model, str):
            self.model = load_model(model, pretrained, draw_seed(random_state))
            folder = Path(model.removeprefix("local-dir:")).expanduser()
            self.name = folder.resolve().name if folder.is_dir() else model  # no private path
        else:
            self.model = unwrap(model)
            self.name = type(self.model).__name__
        self.layer, self.output, self.cache = layer, output, cache
        self._batch_size = None if batch_size is None else check_int(batch_size, "batch_size")
        feed = choose_feed(self.model, isinstance(model, str), transform, size, mean, std)
        self._runner = Runner(self.model, self.device, feed, isinstance(model, str))
        if self._runner.settled:
            if layer is None:
                self._runner.refresh()
            else:
                self._cut()

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of the model's input."""
        _, height, width = self._runner.feed.shape
        return height, width

    @property
    def size(self) -> Size:
        """The side of the model's input if that is square, and else its `shape`."""
        return self.shape[0] if self.shape[0] == self.shape[1] else self.shape

    @property
    def mean(self) -> tuple[float, ...]:
        """The red, green and blue, from 0 to 1, that reach the model as zero."""
        return self._runner.feed.mean

    @property
    def std(self) -> tuple[float, ...]:
        """What each channel is divided by once `mean` is subtracted."""
        return self._runner.feed.std

    @property
    def batch_size(self) -> int:
        """The number of pictures in a forward pass."""
        pixels = (8 if self.device.type == "cpu" else 64) * 224**2
        return self._batch_size or min(max(pixels // math.prod(self.shape), 1), 256)

    @property
    def class_names(self) -> list[str]:
        """One name for each logit: the model's own where it has them, else "class 0" and so on."""
        self._runner.refresh()
        return class_names(self.model, self._scores().count)

    @property
    def bypassed(self) -> bool:
        """Whether part of the model goes round the layer, as a class token does."""
        return self._replay().shared is None

    def see(self, pictures: object) -> Array:
        """Anything that `load_images` takes, as the model sees it: uint8 (N, 3, H, W).

        Passed back to this network, whole or some rows of it, the result gives the very same
        inputs: it is not prepared a second time, and no precision is lost.
        """
        runner = self._runner
        if runner.settled and isinstance(pictures, np.ndarray) and runner.feed.is_ready(pictures):
            runner.used = True
            images = pictures if runner.feed.owns(pictures) else np.asarray(pictures)
            return images if images.ndim == 4 else images[None]
        source = open_source(pictures)
        with runner.reading(source) as (feed, read):
            items = []
            for _, item in read_each(source.pairs, lambda p: read(p[0]), total=source.total):
                items.append(item)
                check_batch(source.total or len(items), math.isqrt(math.prod(item.shape[1:])))
            return feed.join(items)

    def painted(self, images: Array) -> Array:
        """Mark edited copies of `see`'s pictures, uint8 (N, 3, H, W), as ready for the model."""
        return self._runner.feed.mark(images)

    def layers(self, inner: bool = False) -> dict[str, tuple[int, int, int]]:
        """Map the main layers, or with `inner` all usable ones, to their shapes (H, W, F).

        A layer is usable if it gives the same features twice, and if a change at one place of the
        picture shows at that place of its grid.
        """
        self._runner.refresh()
        found = self._runner.grids.usable() if inner else self._runner.grids.main()
        return {name: layer.shape for name, layer in found.items()}

    def default_layer(self) -> str:
        """The last main layer with the grid nearest 14 x 14, among those that reach the logits.

        Such a layer tends to hold parts of objects. Without a classifier, any output counts.
        """
        model = self._runner.refresh()
        try:
            scores = self._runner.scores(self.output)
        except ValueError:
            scores = None
        main = self._runner.grids.main()

        def distance(name: str) -> tuple[bool, float]:
            cells = math.prod(main[name].shape[:2])
            in_attention = "attn" in name or "attent" in name
            return in_attention, abs(math.log(cells / DEFAULT_GRID**2))

        latest_first = list(main)[::-1]
        for name in sorted(latest_first, key=distance):
            if reaches(model, main[name], scores, self._runner.probe()[1:]):
                return name
        raise ValueError(
            "No main layer of this model is a map of the picture that reaches its output. Choose "
            "one yourself from Network(model).layers(inner=True), if that lists any."
        )

    def at(self, layer: str) -> "Network":
        """The same model and preprocessing, cut at another layer."""
        other = copy.copy(self)
        other.layer = layer
        if self._runner.stated:
            other._cut()
        return other

    def features(self, images: object, cache: bool | None = None) -> Array:
        """The layer's features (N, H, W, F) for anything that `load_images` accepts.

        `cache` overrides the network's own choice. More than 8 GB is refused.
        """
        if isinstance(images, str | Path | list) and self._runner.settled:
            self._check_limit(self._cut(), open_source(images).total or 0)
        pictures, layer = self.see(images), self._cut()
        self._check_limit(layer, len(pictures))
        run = partial(layer.features, self._runner.model)
        return self._compute("features", run, pictures, cache)

    def logits(self, images: object, cache: bool | None = None) -> Array:
        """The class scores (N, C). A single output gives C = 1."""
        pictures, model = self.see(images), self._runner.refresh()
        return self._compute("logits", partial(self._scores().run, model), pictures, cache)

    def forward(self, pixels: Tensor | Array) -> Tensor:
        """Map float pixels (B, 3, H, W) in [0, 1], cut as `see` cuts them, to logits (B, C).

        The result is differentiable, and has the device and the dtype of `pixels`.
        """
        pixels = to_tensor(pixels)
        if pixels.shape[1:] != (3, *self.shape) or not pixels.is_floating_point():
            raise ValueError(
                f"pixels must be floats in [0, 1] of shape (B, 3, {str(self.shape)[1:]}, got "
                f"{pixels.dtype} of shape {tuple(pixels.shape)}. logits takes any pictures."
            )
        model = self._runner.refresh()
        inputs = self._runner.feed.normalize(pixels.to(self.device, torch.float32))
        logits = self._scores().run(model, inputs)
        check_gradient(pixels, logits, "the picture", "choose a")
        return logits.to(pixels.device).to(pixels.dtype)  # MPS has no float64

    def head(self, image: object) -> Head:
        """The rest of the model for one picture: features (B, H, W, F) -> logits (B, C).

        The function is differentiable, and answers on the device and in the dtype of its argument.
        It does not run the modules before the cut again. Whatever bypasses the layer, such as a
        skip connection or a class token, keeps the value it has for `image`.
        """
        pictures = self.see(image)
        if len(pictures) != 1:
            raise ValueError(f"image must be one picture, got {len(pictures)}.")
        replay = self._replay()
        with torch.inference_mode(False), torch.no_grad():
            return replay.head(self._runner.inputs(pictures))

    def classifier(self) -> tuple[Array, Array]:
        """The weight (C, F) and bias (C,) for which logits = mean(features) @ weight.T + bias.

        They exist only for a layer that feeds average pooling and a linear map, as is checked.
        """
        layer = self._cut()
        return find_classifier(self._runner.model, layer, self._scores(), self._runner.probe())

    def edited(self, edit: Callable[[Tensor], Tensor]) -> "Network":
        """A new network in which `edit`, torch (B, H, W, F) -> the same shape, rewrites the layer.

        Its `model` is an independent nn.Module that applies the edit in every forward pass.
        """
        model = edited_copy(self.model, str(self.layer), self._cut(), edit)
        edited = self._of(model, f"{self.name} edited at {self.layer}")
        edited._runner.refresh()
        return edited

    def identity(self) -> State:
        """What the features depend on, as JSON: model, weights (a hash), layer, preprocessing."""
        state, feed = [*self.model.parameters(), *self.model.buffers()], self._runner.feed
        preprocessing: State = {"size": np.array(self.size).tolist()}
        if feed.exact:
            preprocessing |= {"mean": list(feed.mean), "std": list(feed.std)}
        return {
            "model": self.name,
            "weights": fingerprint(state, getattr(self.model, "edited_layers", [])),
            "layer": self.layer,
            "preprocessing": preprocessing | ({"channels": "BGR"} if feed.bgr else {}),
        }

    def __repr__(self) -> str:
        return f"Network({self.name!r}, layer={self.layer!r})"

    @property
    def _head_batch(self) -> int:
        """Rows in a pass of the head, whose small grids leave a CPU idle in small batches."""
        return self._batch_size or max(self.batch_size, 24)

    def _of(self, model: nn.Module, name: str, feed: Feed | None = None) -> "Network":
        """A network of a copy of the model, cut as this one is, and by default fed likewise."""
        other, runner = copy.copy(self), self._runner
        other.model, other.name = model, name
        other._runner = Runner(model, self.device, feed or copy.copy(runner.stated), runner.named)
        return other

    def _cut(self) -> Layer:
        self._runner.refresh()
        return self._runner.grids.choose(self.layer)

    def _scores(self) -> Scores:
        return self._runner.scores(self.output)

    def _replay(self) -> Replay:
        runner = self._runner
        if (key := (self._cut(), self._scores())) not in runner.replays:
            with torch.inference_mode(False), torch.no_grad():
                probes, batch = runner.probe(), 3 if self.batch_size > 2 else 2
                replay = plan_replay(runner.model, *key, runner.survey.calls, probes[1:], batch)
                replay.share(probes)
            runner.replays[key] = replay
        return runner.replays[key]

    def _check_limit(self, layer: Layer, count: int) -> None:
        if (needed := 4 * count * math.prod(layer.shape)) > MAX_FEATURE_BYTES:
            raise ValueError(
                f"{count:,} pictures at {self.layer!r} give {needed / 2**30:.1f} GB of features; "
                f"the limit is {MAX_FEATURE_BYTES >> 30} GB. Use fewer or a later layer."
            )

    def _compute(self, kind: str, run: Run, pictures: Array, cache: bool | None) -> Array:
        compute = partial(self._runner.collect, kind, run, batch_size=self.batch_size)
        # Hashing the weights takes longer than a few pictures do.
        if not (self.cache if cache is None else cache) or len(pictures) < 8:
            return compute(pictures)
        exact = pictures.inputs if isinstance(pictures, Seen) else None
        key = (self.identity(), repr(self.model), self.output, pictures, exact)
        stored = cached(kind, key, lambda: {kind: compute(pictures)})[kind]
        # No key holds everything that a forward may consult, so two pictures are run again.
        ends = to_tensor(compute(pictures[[0, -1]]), self.device)
        return stored if agree(ends, to_tensor(stored[[0, -1]], self.device)) else compute(pictures)
