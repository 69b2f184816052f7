"""How pictures become a model's input, and how that input is shown as a picture again."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from .._core.archives import State
from .._core.validation import Array, to_numpy, to_tensor
from ..data.images import read_picture
from ..data.pixels import check_pixels, deep_pixels, square, upright
from ..data.sources import Picture

Transform = Callable[[Any], Tensor | Array]
LUMA = (0.299, 0.587, 0.114)


class Seen(np.ndarray):
    """uint8 pictures (N, 3, H, W) that show a model's input, and are not prepared for it again.

    Where 8 bits would not give that input back, they carry it as `inputs` and are read-only.
    Choosing or joining some of them keeps it; `copy` gives the pixels alone.
    """

    token: object = None
    inputs: Array | None = None

    def __array_finalize__(self, source: Array | None) -> None:
        self.token = getattr(source, "token", None)

    def __array_wrap__(self, array: Array, context: object = None, scalar: bool = False) -> Any:
        return array[()] if array.ndim == 0 else np.asarray(array)

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        by_row = key is None or (self.ndim == 4 and not isinstance(key, tuple))
        if self.inputs is not None and by_row and part.shape[-3:] == self.shape[-3:]:
            part.inputs, part.flags.writeable = self.inputs[key], False
        return part

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> object:
        result = super().__array_function__(function, types, args, kwargs)
        if function not in (np.concatenate, np.stack) or result.shape[1:] != self.shape[-3:]:
            return result
        if any(getattr(part, "token", None) != self.token for part in args[0]):
            return result
        exact = [part.inputs for part in args[0]]
        return _seen(result, self.token, None if any(x is None for x in exact) else function(exact))

    def __deepcopy__(self, memo: Any) -> "Seen":
        return _seen(np.array(self), copy.deepcopy(self.token, memo), self.inputs)


def _seen(images: Array, token: object, inputs: Array | None) -> Seen:
    seen = images.view(Seen)
    seen.token, seen.inputs, seen.flags.writeable = token, inputs, inputs is None
    return seen


@dataclass
class Feed:
    """The model's input is (pixels in [0, 1] - mean) / std, reversed to BGR if it says so.

    Attributes
    ----------
    origin : {"settings", "published", "transform", "tensors"}
        Who says how pictures are prepared: the user by size, mean and std; the model's publisher;
        the user by a transform; or the user's Dataset. For the last two, everything else here is
        read off the first pictures, and serves only to show inputs and to paint on them.
    shape : (C, H, W)
    squeeze : bool
        Without a transform: whether the whole picture is resized, or its central square.
    mode : str
        A Pillow mode that the model takes besides RGB.
    """

    origin: str
    shape: tuple[int, ...] = ()
    mean: tuple[float, ...] = (0.0,) * 3
    std: tuple[float, ...] = (1.0,) * 3
    bgr: bool = False
    squeeze: bool = False
    transform: Transform | None = None
    mode: str = "RGB"
    dtype: torch.dtype = torch.float32
    settled: bool = True  # whether shape, mean and std are final
    exact: bool = True  # whether mean and std are the true ones, and not the inputs' range

    @property
    def token(self) -> object:
        """What marks the `Seen` pictures of this feed, and of any that prepares them alike."""
        if self.origin in ("settings", "published"):
            return self.shape, self.mean, self.std, self.bgr
        return self.transform or "tensors"

    def owns(self, pictures: Array) -> bool:
        """Whether `pictures` have been prepared by this feed."""
        return isinstance(pictures, Seen) and pictures.token == self.token

    def describe(self) -> State:
        """Everything but the transform, as JSON."""
        names = "origin", "shape", "mean", "std", "bgr", "squeeze", "mode", "exact"
        return {name: getattr(self, name) for name in names} | {"dtype": str(self.dtype)}

    @classmethod
    def restore(cls, saved: State, transform: Transform | None) -> "Feed":
        """The inverse of `describe`."""
        state: State = {name: tuple(v) if isinstance(v, list) else v for name, v in saved.items()}
        dtype = getattr(torch, state.pop("dtype").removeprefix("torch."))
        return cls(**state, dtype=dtype, transform=transform)

    def is_ready(self, pictures: Array) -> bool:
        """Whether `pictures` are 8-bit, channels first, and already cut as the model sees them."""
        if pictures.dtype != np.uint8 or not pictures.size:
            return False
        cut = self.owns(pictures) or self.origin in ("settings", "published")
        size = self.shape[1:] if self.settled else pictures.shape[-2:]
        return cut and pictures.ndim < 5 and pictures.shape[-3:] == (3, *size)

    def read(self, picture: Picture, as_it_is: bool = False) -> Array | Tensor:
        """One picture as the input (C, H, W), or as an array of uint8 pixels if those will do."""
        if isinstance(picture, np.ndarray) and self.is_ready(picture):
            if self.owns(picture) and (exact := cast(Seen, picture).inputs) is not None:
                return to_tensor(exact).reshape(exact.shape[-3:])
            return np.asarray(picture).reshape(picture.shape[-3:])
        if as_it_is or (self.origin == "tensors" and is_input(picture)):
            return _as_input(picture, "Each picture of the Dataset")
        if self.origin in ("transform", "tensors"):
            if self.transform is None:
                raise ValueError(
                    "The model was fed by code that is not at hand, so nothing says how to prepare "
                    "these pictures. Pass transform=, or give tensors like its Dataset's."
                )
            opened = self._open(picture)
            inputs = self._transformed(opened)
            if not self.settled and not self.shape:
                self.shape, self.exact = tuple(inputs.shape), self.measure(opened)
            return inputs
        image, in_memory = read_picture(picture), isinstance(picture, np.ndarray | Tensor)
        if self.transform and not (in_memory and image.size[::-1] == self.shape[1:]):
            return self._transformed(image)
        pixels = None
        if isinstance(picture, np.ndarray | Tensor):
            pixels = deep_pixels(picture)
        elif image.info.get("deep"):
            pixels = deep_pixels(read_picture(picture, upright))
        if pixels is None:
            return np.asarray(self._cut(image)).transpose(2, 0, 1)
        planes = np.stack([np.asarray(self._cut(Image.fromarray(plane))) for plane in pixels])
        return self.normalize(to_tensor(planes[None]))[0]

    def join(self, items: Sequence[Array | Tensor]) -> Array:
        """Stack what `read` gave as uint8 (N, 3, H, W)."""
        if not any(isinstance(item, Tensor) for item in items):
            return self.mark(np.stack(items))
        tensors = [x if isinstance(x, Tensor) else self.inputs(x[None])[0] for x in items]
        shapes = {tuple(x.shape) for x in tensors} | ({self.shape} if self.settled else set())
        if len(shapes) > 1:
            raise ValueError(
                f"The model's inputs differ in shape, such as {min(shapes)} and {max(shapes)}. "
                "Make the transform end in one size, as with Resize((224, 224)) or CenterCrop."
            )
        inputs = torch.stack(tensors)
        if not self.settled:
            self._settle(inputs)
        shown = np.empty((len(inputs), 3, *self.shape[1:]), np.uint8)
        for row, one in enumerate(inputs):
            shown[row] = (255 * self.pixels(one[None])[0]).round().clamp(0, 255).numpy()
        return self.mark(shown, inputs.numpy())

    def mark(self, images: Array, inputs: Array | None = None) -> Array:
        """Declare uint8 pictures to be as the model sees them, with their exact `inputs` if any."""
        if inputs is None and self.origin in ("settings", "published"):
            return np.asarray(images)
        return _seen(images, self.token, inputs)

    def inputs(self, images: Array, device: torch.device | None = None) -> Tensor:
        """The model's input for pixels (B, 3, H, W) from 0 to 255 that are cut as it sees them."""
        if isinstance(images, Seen) and self.owns(images) and images.inputs is not None:
            return to_tensor(images.inputs.copy(), device)  # a model may write to its input
        self.check_colour()
        return self.normalize(to_tensor(images, device).float() / 255)

    def check_colour(self) -> None:
        """Refuse to work on the pixels of a model whose input is neither RGB nor grey."""
        if self.shape[0] not in (1, 3):
            raise ValueError(
                f"The model takes {self.shape[0]} channels, which RGB pixels cannot stand for. "
                "Choose a layer that nothing bypasses, and work on its features."
            )

    def normalize(self, pixels: Tensor) -> Tensor:
        """Turn float pixels (B, 3, H, W) in [0, 1] into the model's input, differentiably."""
        mean, std, luma = (pixels.new_tensor(v).view(3, 1, 1) for v in (self.mean, self.std, LUMA))
        if self.shape[0] == 1:
            pixels, mean, std = (pixels * luma).sum(1, keepdim=True), mean.mean(), std.mean()
        order = self._order(self.shape[0], pixels.shape[1])
        inputs = ((pixels - mean) / std)[:, order].contiguous()
        return inputs if self.dtype.is_floating_point else inputs.round().to(self.dtype)

    def pixels(self, inputs: Tensor) -> Tensor:
        """The inverse of `normalize`. Of more than three channels it keeps the first three."""
        planes = inputs.float()[:, self._order(3, inputs.shape[1])]
        mean, std = (planes.new_tensor(v).view(3, 1, 1) for v in (self.mean, self.std))
        return planes * std + mean

    def measure(self, like: object) -> bool:
        """Read mean, std and order off what the transform makes of flat pictures, if they tell."""
        if not isinstance(like, Image.Image) or like.mode not in ("RGB", "L"):
            return False
        flat = (Image.new(like.mode, like.size, colour) for colour in ("black", "white", "red"))
        try:
            inputs = torch.stack([self._transformed(picture) for picture in flat])
        except (ValueError, RuntimeError):  # it needs contrast, or another kind of picture
            return False
        middle = inputs[..., inputs.shape[2] // 2, inputs.shape[3] // 2].double()
        black, white, red = middle[:, torch.arange(3) % inputs.shape[1]].numpy()
        if not (white > black).all():
            return False
        self.bgr = bool(np.diff(((red - black) / (white - black))[::2])[0] > 0.5)
        black, white = (black[::-1], white[::-1]) if self.bgr else (black, white)
        self.mean, self.std = rounded(-black / (white - black)), rounded(1 / (white - black))
        return True

    def _settle(self, inputs: Tensor) -> None:
        """Fix the shape. Without a scale that fits the inputs, their range runs from 0 to 1."""
        if self.transform and not self.shape:  # a Dataset has run it, out of our sight
            self.exact = self.measure(Image.new("RGB", (256, 256)))
        self.shape, self.dtype, self.settled = tuple(inputs.shape[1:]), inputs.dtype, True
        ends = torch.stack([inputs.amin((0, 2, 3)), inputs.amax((0, 2, 3))])[..., None, None]
        if self.exact and (self.pixels(ends) - 0.5).abs().max() < 0.6:
            return
        self.exact, self.bgr, self.mean, self.std = False, False, (0.0,) * 3, (1.0,) * 3
        low, high = self.pixels(ends).flatten(1).numpy()
        if low.min() >= 0:  # not centred, so zero is black and the channels share one scale
            top = next((top for top in (1, 255) if top / 4 < high.max() <= top), high.max())
            low, high = np.zeros(3), np.full(3, top)
        span = np.where(high > low, high - low, 1)
        self.mean, self.std = tuple((-low / span).tolist()), tuple((1 / span).tolist())

    def _order(self, count: int, available: int) -> list[int]:
        return [(2 - i if self.bgr else i) % available for i in range(count)]

    def _cut(self, image: Image.Image) -> Image.Image:
        if self.squeeze:
            return image.resize((self.shape[2], self.shape[1]), Image.Resampling.BILINEAR)
        return square(image, self.shape[1])

    def _open(self, picture: Picture) -> object:
        """A picture as a transform expects it: as ImageFolder opens it, but with all its bits."""

        def convert(image: Image.Image) -> Image.Image:
            check_pixels(*image.size)
            own = image.mode == self.mode or image.mode[0] in "IF"
            return image.copy() if own else image.convert("RGB")

        if not isinstance(picture, np.ndarray | Tensor):
            return read_picture(picture, convert)
        one = picture[0] if picture.ndim == 4 else picture
        if isinstance(one, Tensor) or one.dtype != np.uint8:
            return one
        return convert(Image.fromarray(one)) if one.ndim == 2 else read_picture(picture)

    def _transformed(self, picture: object) -> Tensor:
        try:
            result = cast(Transform, self.transform)(picture)
        except Exception as error:  # the user's own code
            raise ValueError(f"transform failed on a {type(picture).__name__}: {error}") from error
        return _as_input(result, "What transform returns")


def is_input(picture: object) -> bool:
    """Whether a Dataset's picture is something that a model could take as it is."""
    floats = isinstance(picture, np.ndarray) and picture.dtype.kind == "f"
    return floats or isinstance(picture, Tensor)


def rounded(values: Array) -> tuple[float, ...]:
    """One number or three as three, without the noise of single precision."""
    return tuple(float(f"{value:.6g}") + 0.0 for value in np.broadcast_to(values, 3))


def _as_input(value: object, what: str) -> Tensor:
    shape = tuple(getattr(value, "shape", ()))
    shape = shape[1:] if len(shape) == 4 and shape[0] == 1 else shape
    if len(shape) != 3 or shape[0] > min(shape[1:]):
        raise ValueError(
            f"{what} must be one tensor (C, H, W), as from ToTensor(); got a "
            f"{type(value).__name__}{f' of shape {shape}' if shape else ''}."
        )
    tensor = to_tensor(to_numpy(value).copy()).reshape(shape)
    if not tensor.isfinite().all():
        raise ValueError(f"{what} holds NaN or infinite values. Every value must be finite.")
    return tensor.float() if tensor.is_floating_point() else tensor
