"""Finding the logits in what a model returns, and refusing what is none."""

import re
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .modules import Call, agree, entries, is_rows, output_of, tensors_in
from .survey import Survey

Key = str | int  # an entry of a model's output
NOT_SCORES = re.compile("box|embed|hidden_state|pooler|feature", re.IGNORECASE)
SQUASHES = (torch.sigmoid, lambda z: z.softmax(1), lambda z: z.log_softmax(1))
NO_CLASSIFIER = (
    "The model has no classifier: {}. Its features can still be used. For logits, wrap it in an "
    "nn.Module that ends in one score a class, such as a linear probe; or name them with output=."
)


@dataclass(frozen=True)
class Scores:
    """Where a model's `count` logits are.

    They are the `entry` of its output or, if it ends in a softmax or sigmoid, what the call
    `before` returns. `linear` names the linear module that computes them, if one does.
    """

    entry: Key
    count: int
    before: Call | None = None
    linear: str | None = None

    def run(self, model: nn.Module, inputs: Tensor) -> Tensor:
        """The logits (B, C) for a batch of the model's inputs."""
        if self.before is None:
            (logits,) = tensors_in(entries(model(inputs))[self.entry])
        else:
            (logits,) = tensors_in(output_of(model, self.before, inputs))
        if logits.numel() != len(inputs) * self.count:
            raise ValueError(
                f"The model returns the shape {tuple(logits.shape)} for {len(inputs)} pictures: "
                "its output must have one row for each picture."
            )
        return logits.reshape(len(inputs), self.count)


@torch.no_grad()
def find_scores(model: nn.Module, survey: Survey, probe: Tensor, key: Key | None) -> Scores:
    """Find the logits in the `survey` of `probe`. `key` is `Network`'s argument `output`."""
    if any(".quantized" in type(module).__module__ for module in model.modules()):
        raise ValueError(
            "The model is quantised, so its logits jump and have no gradient. Pass the model as it "
            "was before quantisation."
        )
    entry, values = _choose(survey.output, key)
    count = values.shape[1]
    if not values.isfinite().all():
        raise ValueError("The model's outputs are NaN or infinite. Check its weights and its feed.")
    if not agree(Scores(entry, count).run(model, probe), values):
        raise ValueError(
            "The model gave different logits for the same pictures twice. Turn off what is random "
            "even in evaluation mode, such as F.dropout without training=self.training."
        )
    if linear := _linear(model, survey, values):
        return Scores(entry, count, linear=linear)
    one_sign = (values >= 0).all() or (values <= 0).all()
    if survey.last_kind == "probability" and one_sign:
        for call, own in reversed(survey.rows.items()):
            if not agree(own, values) and any(agree(squash(own), values) for squash in SQUASHES):
                return Scores(entry, count, call, _linear(model, survey, own))
        raise ValueError(
            "The model's outputs are probabilities or their logarithms, which saturate and hide "
            "what matters. Pass it without its softmax or sigmoid, or name its logits with output=."
        )
    stated = any(getattr(module, "num_classes", None) == count for module in model.modules())
    if survey.last_kind == "activation" and count > 1 and key is None and not stated:
        found = (
            f"it returns an embedding of {count} numbers (if not, set num_classes = {count} on it)"
        )
        raise ValueError(NO_CLASSIFIER.format(found))
    return Scores(entry, count)


def _linear(model: nn.Module, survey: Survey, logits: Tensor) -> str | None:
    """The name of the last linear module that returned `logits`."""
    for (name, _), own in reversed(survey.rows.items()):
        if isinstance(model.get_submodule(name), nn.Linear | nn.Conv2d) and agree(own, logits):
            return name
    return None


def _choose(output: dict[Key, object], key: Key | None) -> tuple[Key, Tensor]:
    """The one entry of the output for two pictures that could be class scores, and its rows."""
    names = list(output)
    if key is None and "logits" in names:
        names = ["logits"]
    elif key is None:
        names = [name for name in names if not NOT_SCORES.search(str(name))]
    elif key in names:
        names = [key]
    elif key in range(-len(names), len(names)):
        names = [names[int(key)]]
    else:
        raise ValueError(f"output={key!r} is not among what the model returns, {names}.")
    found = {
        name: entry
        for name, entry in output.items()
        if name in names and isinstance(entry, Tensor) and is_rows(entry)
    }
    if not found:
        shapes = [tuple(tensor.shape) for tensor in tensors_in(output)][:8]
        raise ValueError(NO_CLASSIFIER.format(f"for 2 pictures it returns the shapes {shapes}"))
    (name, first), *others = found.items()
    if any(not torch.equal(other, first) for _, other in others):
        raise ValueError(
            f"The model returns several outputs that could be its logits, {[*found]}. Name the "
            f"right one, as in output={name!r}."
        )
    return name, first.reshape(2, -1)
