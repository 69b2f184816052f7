"""A model's working copy with its feed, run over batches of pictures."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from .._core.progress import progress
from .._core.validation import Array, check_array
from ..data.sources import Picture, Source
from .copies import stamp, working_copy
from .feeding import Feed
from .grids import Grids
from .head import Replay
from .layers import Layer
from .models import FOR_TEXT
from .modules import seeded, tensors_in
from .outputs import Key, Scores, find_scores
from .published import UNSTATED, is_ready_made
from .survey import Survey

Run = Callable[[Tensor], Tensor]


class Runner:
    """Holds the copy of `source` that does the work, and what has been learnt about it."""

    model: nn.Module
    survey: Survey
    grids: Grids
    replays: dict[tuple[Layer, Scores], Replay]

    def __init__(self, source: nn.Module, device: torch.device, feed: Feed | None, named: bool):
        self.source, self.device, self.stated, self.named = source, device, feed, named
        self.used = False
        self._stamp: list[object] = []

    @property
    def settled(self) -> bool:
        """Whether the feed is known for good, and does not wait for the first pictures."""
        return self.stated is not None and self.stated.settled

    @property
    def feed(self) -> Feed:
        """The feed, with its shape. Until a transform has met a picture, a made-up one tells."""
        if (feed := self.stated) is None:
            raise ValueError(UNSTATED)
        if not feed.shape:
            with seeded():
                feed.read(Image.new(feed.mode, (256, 256)))
        return feed

    @contextlib.contextmanager
    def reading(self, source: Source) -> Iterator[tuple[Feed, Callable[[Picture], Array | Tensor]]]:
        """Yield the feed for `source`, and the way to read its pictures. Random transforms repeat.

        If a Dataset's tensors are the first pictures of all, they take the place of published
        settings from then on.
        """
        with seeded():
            pairs, feed = iter(source.pairs), self.stated
            first = list(itertools.islice(pairs, 0 if source.dataset is None else 1))
            if source.total is None:
                source.pairs = itertools.chain(first, pairs)
            ready = is_ready_made(feed, source, first[0][0] if first else None, self.named)
            if ready and (feed is None or (feed.origin == "published" and not self.used)):
                feed = Feed("tensors", transform=source.transform, settled=False, exact=False)
            if feed is None:
                raise ValueError(UNSTATED)
            if not feed.settled:
                feed.shape = ()
            yield feed, partial(feed.read, as_it_is=ready)
        self.stated, self.used = feed, True

    def refresh(self) -> nn.Module:
        """Return the working copy, made anew if `source` has changed since the last call."""
        feed, now = self.feed, stamp(self.source)
        if [*now, feed.shape, feed.dtype] == self._stamp:
            return self.model
        for name, weight in self.source.state_dict().items():
            if isinstance(weight, Tensor) and weight.is_floating_point() and weight.isnan().any():
                raise ValueError(f"The model's {name} holds NaN. Did its training diverge?")
        may_be_grey = feed.settled and feed.transform is None and feed.origin != "tensors"
        failures, size = [], feed.shape[1:]
        for channels in (3, 1) if may_be_grey else feed.shape[:1]:
            feed.shape, model = (channels, *size), working_copy(self.source, self.device)
            try:
                self.survey = self._survey(model)
            except (MemoryError, torch.cuda.OutOfMemoryError):
                raise
            except Exception as error:  # the model's own code
                failures.append(error)
                continue
            self.grids = Grids(model, self.survey.layers, feed, self.device)
            self._scores: dict[Key | None, Scores] = {}
            self.model, self.replays, self._stamp = model, {}, [*now, feed.shape, feed.dtype]
            return model
        failure = failures[-1 if feed.mode == "L" else 0]
        text = getattr(model, "main_input_name", "") == "input_ids"
        raise ValueError(
            f"The model failed on pictures of {size[0]} x {size[1]} pixels, with "
            f"{type(failure).__name__}: {failure} If it expects another size, pass size= or "
            "transform=. If it needs more than one batch (B, C, H, W), wrap it in an nn.Module "
            f"whose forward supplies the rest. {FOR_TEXT if text else ''}"
        ) from failure

    def _survey(self, model: nn.Module) -> Survey:
        with seeded():
            try:
                survey = Survey(model, self.probe())
            except (RuntimeError, AssertionError, ValueError):
                # Channels-last kernels are faster, but a model that calls .view refuses their maps.
                for parameter in model.parameters():
                    parameter.data = parameter.data.clone(memory_format=torch.contiguous_format)
                survey = Survey(model, self.probe())
        if not survey.layers and {t.shape[:1] for t in tensors_in(survey.output)} == {(6,)}:
            raise ValueError("The shape of its output shows that it took channels for pictures.")
        return survey

    def scores(self, key: Key | None) -> Scores:
        """Where the logits are in the working copy's output; see `find_scores`."""
        if key not in self._scores:
            with seeded(1):  # not the survey's seed, so that a random model shows itself
                self._scores[key] = find_scores(self.model, self.survey, self.probe(), key)
        return self._scores[key]

    def inputs(self, images: Array) -> Tensor:
        """The model's input for pictures as it sees them."""
        return self.feed.inputs(images, self.device)

    def probe(self) -> Tensor:
        """The inputs for two made-up pictures: a flat one, and noise."""
        shape = (2, 3, *self.feed.shape[1:])
        pixels = torch.rand(shape, generator=torch.Generator().manual_seed(0))
        pixels[0] = 0.75
        return self.feed.normalize(pixels.to(self.device, torch.float32))

    @torch.no_grad()
    def collect(self, kind: str, run: Run, images: Array, batch_size: int) -> Array:
        """Apply `run` to each batch of pictures, writing straight into one float32 array."""
        result = np.empty(0, np.float32)
        for start in progress(range(0, len(images), batch_size), f"Computing {kind}"):
            values = run(self.inputs(images[start : start + batch_size]))
            if start == 0:
                result = np.empty((len(images), *values.shape[1:]), np.float32)
            torch.from_numpy(result)[start : start + len(values)].copy_(values)
        return check_array(result, f"The array of {kind} that the model gave")
