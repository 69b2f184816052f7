"""The rest of a model after a layer, as a function of that layer's features.

A model's `forward` cannot be entered halfway. So we run it once on the picture and record what the
modules before the cut return. The head then runs `forward` from the top with those modules
answering from the record, and swaps the features in at the cut. Skip connections and class tokens
that bypass the layer thereby keep the values they had for the picture.
"""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .._core.validation import Array, to_numpy, to_tensor
from .layers import Layer
from .modules import INPUT, Call, agree, hooked, intercept, map_tensors, tensors_in
from .outputs import Scores

Outputs = dict[Call, object]
Head = Callable[[Tensor | Array], Tensor]


def check_gradient(given: Tensor, logits: Tensor, where: str, advice: str) -> None:
    """Refuse `logits` that should be differentiable in `given`, and are not."""
    if torch.is_grad_enabled() and given.requires_grad and not logits.requires_grad:
        raise ValueError(
            f"No gradient passes from the logits to {where}: the model detaches it or uses "
            f"torch.no_grad. Take that out of its forward, or {advice} method without gradients, "
            "such as 'preddiff'."
        )


class Record(NamedTuple):
    """A full forward pass: its input and the outputs to replay, the features, and the logits."""

    outputs: Outputs
    features: Tensor
    logits: Tensor


@dataclass
class Replay:
    """Which calls to answer from the record, and how their outputs grow with the batch."""

    model: nn.Module
    layer: Layer
    scores: Scores
    skipped: list[Call]
    turn: int  # which call of the layer's module is the cut, not counting those never entered
    batch_axes: dict[Call, list[int | None]] = field(default_factory=dict)
    overwritten: set[Call] = field(default_factory=set)  # by in-place operations, so copied
    shared: Record | None = None  # serves all pictures, if nothing bypasses the layer

    def head(self, inputs: Tensor) -> Head:
        """The head for one picture's `inputs`, checked against the full forward pass."""
        outputs, own, _ = self.shared or self._checked(inputs)
        name, shape = self.layer.call.module, self.layer.shape

        def head(features: Tensor | Array) -> Tensor:
            features = to_tensor(features)
            if features.shape[1:] != shape or not features.is_floating_point():
                raise ValueError(
                    f"features must be floats of shape (B, {', '.join(map(str, shape))}), got "
                    f"{features.dtype} of shape {tuple(features.shape)}."
                )
            result = self._play(outputs, features.to(own))
            check_gradient(features, result, repr(name), "choose a later layer or a")
            return result.to(features.device).to(features.dtype)  # MPS has no float64

        return head

    def share(self, probes: Tensor) -> None:
        """Keep one picture's record for all, if nothing from before the cut reaches the logits.

        A way round the layer may be silent for both `probes`, but it would pass on a NaN. If
        it holds a threshold, which swallows NaN, very large or very small values cross that.
        """
        record, (_, features, logits) = self._checked(probes[1:]), self._record(probes[:1])

        def spoilt(by: float) -> Outputs:
            return map_tensors(lambda t: t + by if t.is_floating_point() else t, record.outputs)

        with contextlib.suppress(Exception):  # the model's own code may object to NaN
            if all(
                agree(self._play(spoilt(by), features), logits) for by in (0, torch.nan, 1e4, -1e4)
            ):
                self.shared = record

    def calibrate(self, inputs: Tensor, expected: Tensor) -> bool:
        """Find each output's batch axis, and the outputs that the model goes on to overwrite.

        Return whether the replay then gives the `expected` logits for `_noisy` features.
        """
        one, two = self._record(inputs), self._record(torch.cat([inputs, inputs]))
        for call, output in one.outputs.items():
            pairs = zip(tensors_in(output), tensors_in(two.outputs[call]), strict=True)
            self.batch_axes[call] = [
                next((i for i in range(a.ndim) if a.shape[i] != b.shape[i]), None) for a, b in pairs
            ]
        versions = {call: _versions(output) for call, output in two.outputs.items()}
        self._run(two.outputs.__getitem__, two.features)
        written = {call for call in versions if versions[call] != _versions(two.outputs[call])}
        trial = _noisy(torch.cat([one.features] * len(expected)))
        for copied in (written, set(versions)):  # a .view may not accept an expanded tensor
            self.overwritten = copied
            with contextlib.suppress(Exception):
                if agree(self._play(one.outputs, trial), expected):
                    return True
        return False

    def _record(self, inputs: Tensor) -> Record:
        outputs: Outputs = {INPUT: inputs}
        features: list[Tensor] = []

        def keep(call: Call, args: object, run: Callable[[], object]) -> object:
            output = run()
            if call in self.skipped:
                outputs[call] = map_tensors(torch.clone, output)
            return output

        def read(output: object) -> None:
            features.append(self.layer.read(output).clone())

        names = (call.module for call in self.skipped)
        with intercept(self.model, names, keep), hooked(self.model, self.layer.call, read):
            logits = self.scores.run(self.model, inputs.clone())
        return Record(outputs, features[0], logits)

    def _checked(self, inputs: Tensor) -> Record:
        record = self._record(inputs)
        if not agree(self._play(record.outputs, record.features), record.logits):
            raise ValueError(
                f"The features at {self.layer.call.module!r} cannot be replaced: given the "
                "picture's own, the head does not return its logits. If the model is random even "
                "in evaluation mode, turn that off; otherwise choose another layer."
            )
        return record

    def _play(self, outputs: Outputs, features: Tensor) -> Tensor:
        """The logits (B, C) for `features` (B, H, W, F), given the `outputs` for one picture."""
        return self._run(lambda call: self._recall(outputs, call, len(features)), features)

    def _recall(self, outputs: Outputs, call: Call, batch: int) -> object:
        axes = iter(self.batch_axes[call])

        def grow(tensor: Tensor) -> Tensor:
            if (axis := next(axes)) is not None and tensor.shape[axis] == 1:
                tensor = tensor.expand([batch if i == axis else -1 for i in range(tensor.ndim)])
            elif axis is not None:  # the batch is folded together with windows or heads
                tensor = torch.cat([tensor] * batch, dim=axis)
            return tensor.clone() if call in self.overwritten else tensor

        return map_tensors(grow, outputs[call])

    def _run(self, recall: Callable[[Call], Any], features: Tensor) -> Tensor:
        waiting = list(self.skipped)

        def answer(call: Call, args: object, run: Callable[[], object]) -> object:
            # The calls inside a skipped one are not made, so we go by the order and not the turn.
            is_next = waiting and waiting[0].module == call.module
            return recall(waiting.pop(0)) if is_next else run()

        names = (call.module for call in self.skipped)
        cut = replace(self.layer, call=Call(self.layer.call.module, self.turn))
        with intercept(self.model, names, answer), cut.edited(self.model, lambda _: features):
            return self.scores.run(self.model, recall(INPUT))


def plan_replay(
    model: nn.Module,
    layer: Layer,
    scores: Scores,
    calls: dict[Call, int],
    inputs: Tensor,
    batch: int,
) -> Replay:
    """Find the most economical replay that agrees with the full forward pass on `inputs` (1, ...).

    Of the survey's `calls`, whole blocks are skipped if possible; else, where blocks have side
    effects, only the innermost modules with weights; else nothing. The comparison is on `batch`
    made-up features, at least two.
    """
    name, turn = layer.call
    with layer.edited(model, _noisy):
        expected = scores.run(model, torch.cat([inputs] * batch))
    if (expected - expected[0]).abs().max() <= 1e-6 * expected.abs().max():
        raise ValueError(
            f"Replacing the features at {name!r} does not change the model's output, so there is "
            "no head to run. Choose an earlier layer on the way to the logits; in a vision "
            "transformer, the last block's patch tokens do not reach them."
        )
    before = list(calls)[: list(calls).index(layer.call) + 1]
    blocks = [layer.call]  # before each block comes the call that ended last before it began
    while began := calls[blocks[0]]:
        blocks.insert(0, before[began - 1])
    innermost = [
        call
        for place, call in enumerate(before)
        if calls[call] == place and list(model.get_submodule(call.module).parameters())
    ]
    for replay in (
        Replay(model, layer, scores, blocks, sum(call.module == name for call in blocks[:-1])),
        Replay(model, layer, scores, innermost, turn),
    ):
        with contextlib.suppress(Exception):  # the model's own code, on values it did not expect
            if replay.calibrate(inputs, expected):
                return replay
    return Replay(model, layer, scores, [], turn, {INPUT: [0]}, {INPUT})


@torch.no_grad()
def reaches(model: nn.Module, layer: Layer, scores: Scores | None, inputs: Tensor) -> bool:
    """Whether the layer's features affect the scores of one picture, or without any the output."""
    twice = torch.cat([inputs, inputs])
    with layer.edited(model, _noisy):
        results = tensors_in(scores.run(model, twice) if scores else model(twice))
    if all(result.shape[:1] != (2,) for result in results):
        return True  # a detector's boxes cannot be compared
    pairs = [result.float() for result in results if result.shape[:1] == (2,) and result.numel()]
    return any((pair[1] - pair[0]).abs().max() > 1e-6 * pair.abs().max() for pair in pairs)


@torch.no_grad()
def find_classifier(
    model: nn.Module, layer: Layer, scores: Scores, inputs: Tensor
) -> tuple[Array, Array]:
    """The weight and bias of the linear module that maps the layer's mean features to logits."""
    own = layer.features(model, inputs.clone())
    trial = own * (2 * torch.rand(own.shape, generator=torch.Generator().manual_seed(0))).to(own)
    with layer.edited(model, lambda _: trial):
        logits = scores.run(model, inputs)
    for module in model.modules():
        if isinstance(module, nn.Linear | nn.Conv2d) and module.weight[0].numel() == own.shape[-1]:
            weight = module.weight.flatten(1)
            bias = weight.new_zeros(len(weight)) if module.bias is None else module.bias
            if agree(trial.mean((1, 2)) @ weight.T + bias, logits):
                return to_numpy(weight).copy(), to_numpy(bias).copy()
    raise ValueError(
        f"layer={layer.call.module!r} does not feed average pooling and a linear classifier "
        "directly. Choose the last layer before the pooling ('layer4' in a ResNet), or use head."
    )


def _versions(output: object) -> list[int]:
    return [tensor._version for tensor in tensors_in(output)]


def _noisy(features: Tensor) -> Tensor:
    """A batch of features with noise on all but the first, the same noise every time."""
    noise = torch.randn(features.shape, generator=torch.Generator().manual_seed(0))
    noise[0] = 0
    return features + noise.to(features) * (features.std() + 1e-3)
