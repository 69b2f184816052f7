"""Taking a concept's influence out of a model."""

from typing import Any

import numpy as np
import scipy.linalg
import torch
from torch import Tensor, nn

from .._core.validation import Array, RandomState, as_rng, check_choice, to_tensor
from ..networks import Network
from .explanation import Explanation
from .findings import Findings
from .verdicts import Graft, Judge, Measures, painted_out, verdict
from .weights import Erasure, LastLayer

TRANSPLANTS = 128
RIDGE = 1e-3  # holds the classifier near its old weights, in units of its inputs' variance
STEADY = 0.2  # the weight of the wish that no single transplant moves the logits


class Repaired(nn.Module):
    """A repaired model, which is called like the original, and the evidence for the repair.

    Attributes
    ----------
    model, network : nn.Module, Network
        The new model alone: of the original's class, device and dtype, and whole in its
        `state_dict`. And the same, cut and fed as the original was; after "erase", its features
        are shown without the concept, as the later layers read them.
    failed, verdict : bool, str
        A repair fails if it leaves over a quarter of the pull, reverses half of it, or loses over
        two points of accuracy. `verdict` says which.
    before, after, control : dict
        For the original, the new model and a sham repair, on the held-out pictures. "pull" is the
        rise of the class's score when the concept is pasted into pictures of other classes, as a
        share of the gap between the class and the rest. The class is the one that has most of the
        concept, unless another that shows it gains more. "worst group" is the lowest accuracy of
        any class: as it is, with the concept pasted in, or with it painted out. "effect" is the
        fall of the score, in logits, when it is painted out, and "accuracy_without" the accuracy
        then.
    by_class : {"before": {class: accuracy}, "after": ..., "control": ...}
    """

    def __init__(
        self, model: nn.Module, network: Network, measures: list[Measures], result: Explanation
    ) -> None:
        super().__init__()
        self.model, self.network = model, network
        (self.before, self.after, self.control), accuracies = zip(*measures, strict=True)
        self.by_class = dict(zip(("before", "after", "control"), accuracies, strict=True))
        self.failed, self.verdict = verdict(self.before, self.after, len(result.labels))
        if untested := len(result.class_names) - len(result.classes):
            self.verdict += (
                f" Not tested: {untested} of the model's classes, which had no pictures."
            )
        self.eval()

    def forward(self, *inputs: Any, **named: Any) -> Any:
        """Run the new model."""
        return self.model(*inputs, **named)

    def __repr__(self) -> str:
        import pandas

        rows = {"before": self.before, "after": self.after, "control": self.control}
        tables = (pandas.DataFrame(own).round(2) + 0 for own in (rows, self.by_class))
        return "{}\n\n{}\n\nAccuracy by class:\n{}".format(self.verdict, *tables)


def repair(
    result: Explanation,
    concept: int | str | list[int | str],
    how: str = "transplant",
    *,
    random_state: RandomState = 0,
) -> Repaired:
    """Return a new model on which a concept has lost its pull. The original is left alone.

    The concept is pasted from the discovery pictures of the classes that have it into those of the
    others, around what their own classes rest on. The direction in which that shifts the last
    linear layer's input is projected out of that layer, and the layer is refitted to the labels.
    The sham repair does the same with the shifts turned at random. Both are judged on held-out
    pictures: read the result's `verdict`.

    The test uses the concept's own masks, so it misses whatever those miss. Where you can, also
    try the new model on real pictures in which the concept and the class disagree.

    Parameters
    ----------
    concept : an index or a name, or a list of them
    how : {"transplant", "inpaint", "erase"}
        The other two add a step. "inpaint" also fits to pictures with the concept painted out.
        "erase" first projects the concept's subspace out of the weights that read the layer, which
        must be convolutions or linear modules; its sham erases a random subspace. Only "erase"
        works without a last linear layer, and a concept then tends to survive it.
    random_state : int, Generator or None
    """
    check_choice(how, "how", ("transplant", "inpaint", "erase"))
    rng, network = as_rng(random_state), result._unchanged_network()
    chosen = [result.index(one) for one in (concept if isinstance(concept, list) else [concept])]
    masks = np.asarray(result.masks[..., chosen].any(axis=-1))
    if not masks.any():
        raise ValueError(
            f"concept={concept!r} is active in no held-out picture: nothing to repair."
        )
    if len(result.classes) < 2:
        raise ValueError(
            "A repair from pictures of one class would harm the other classes, and could not be "
            "judged. Explain the model on pictures of all classes."
        )
    areas = np.array([masks[result.labels == c].mean() for c in result.classes])
    much = (areas >= 0.5 * areas.max()) & (areas > 1.5 * areas.min()) | (areas == areas.max())
    much[areas.argmin()] = False
    graft = Graft(result, network, chosen, np.compress(much, result.classes).tolist())
    test = Judge(graft, rng)

    if how != "erase":
        last = LastLayer(network)
        changes = _refits(graft, last, how == "inpaint", rng)
        (weight, bias), inputs = last.parameters(), list(map(last.inputs, test.pictures))
        layers = [(weight, bias), *((weight + step, bias + shift) for step, shift in changes)]
        logits = [[x @ W.numpy().T + b.numpy() for x in inputs] for W, b in layers]
        new = last.changed(*changes[0])
        return Repaired(new.model, new, test.measure(logits), result)
    basis = np.hstack([result.concepts.bases_[k] for k in chosen])
    mean = network.features(result.discovery_images).mean(axis=(0, 1, 2))
    erasures = [Erasure(B, mean) for B in (basis, rng.normal(size=basis.shape))]
    new, sham = (erasure.fold(network, result.discovery_images[0]) for erasure in erasures)
    if new._scores().linear is not None:
        last = LastLayer(new.edited(erasures[0]))  # whose inputs leave nothing to relearn
        new = LastLayer(new).changed(*_refits(graft, last, False, rng)[0])
    logits = [[own.logits(x, cache=False) for x in test.pictures] for own in (network, new, sham)]
    return Repaired(new.model, new.edited(erasures[0]), test.measure(logits), result)


def _refits(
    graft: Graft, last: LastLayer, inpaint: bool, rng: np.random.Generator
) -> list[tuple[Tensor, Tensor]]:
    """The changes to the last layer's weight and bias, for the repair and for its sham."""
    result, network = graft.result, graft.network
    known = np.isin(result.discovery_labels, result.classes)
    images, labels = result.discovery_images[known], result.discovery_labels[known]
    masks = result.concepts.locate(network, images, transfer=True).masks()
    pasted, takers, givers = graft.paste(images, labels, masks, TRANSPLANTS, rng)
    inputs = last.inputs(images)
    shifts = last.inputs(pasted) - inputs[takers]
    directions = np.array([shifts[givers == c].mean(axis=0) for c in np.unique(givers)])
    turn = rng.standard_normal((inputs.shape[1],) * 2, np.float32) / inputs.shape[1] ** 0.5
    sham = _refit(result, last, inputs, labels, shifts @ turn, directions @ turn)
    if inpaint:
        places = graft.places(masks, labels)
        rows = np.flatnonzero(places.any(axis=(1, 2)))
        without = last.inputs(painted_out(network, images[rows], places[rows]))
        shifts = np.r_[shifts, inputs[rows] - without]
        inputs, labels = np.r_[inputs, without], np.r_[labels, labels[rows]]
    return [_refit(result, last, inputs, labels, shifts, directions), sham]


@torch.inference_mode(False)
def _refit(
    result: Findings,
    last: LastLayer,
    inputs: Array,
    labels: Array,
    shifts: Array,
    directions: Array,
) -> tuple[Tensor, Tensor]:
    """Fit the examined classes' weights to `inputs` (N, D), blind to `directions` (R, D)."""
    mean = to_tensor(inputs.mean(axis=0) * last.has_bias).double()
    spread = float(np.sqrt(inputs.var(axis=0).sum())) or 1.0
    X, D = ((to_tensor(inputs) - mean) / spread, to_tensor(shifts).double() / spread)
    large = np.linalg.norm(directions, axis=1, keepdims=True) > 1e-4 * spread
    Q = to_tensor(scipy.linalg.orth((directions * large).T.astype(float)))
    (weight, bias), truth = last.parameters(), to_tensor(np.searchsorted(result.classes, labels))
    rows = [0] if result.binary else result.classes
    W, b = spread * weight[rows], weight[rows] @ mean + bias[rows]
    step, shift = (torch.zeros_like(p, requires_grad=True) for p in (W, b))
    search = torch.optim.LBFGS(
        [step, shift], max_iter=200, history_size=10, line_search_fn="strong_wolfe"
    )

    def blind() -> Tensor:
        return W + step - (W + step) @ Q @ Q.T

    def loss() -> Tensor:
        search.zero_grad()
        logits = result.outputs.widen(X @ blind().T + b + shift * last.has_bias)
        total = nn.functional.cross_entropy(logits, truth)
        total = total + STEADY * (D @ blind().T).square().sum(dim=1).mean()
        total = total + RIDGE * (step.square().sum() + shift.square().sum())
        total.backward()
        return total

    with torch.enable_grad():
        search.step(loss)
    change, offset = torch.zeros_like(weight), torch.zeros_like(bias)
    change[rows] = (blind().detach() - W) / spread
    offset[rows] = shift.detach() - change[rows] @ mean
    return change, offset
