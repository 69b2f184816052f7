"""The contract that every discovery method keeps: from pictures to maps, and to a file."""

from typing import TypeVar

import numpy as np
import torch

from .._core.archives import State, read_archive, write_archive
from .._core.files import PathLike
from .._core.validation import Array
from ..networks import Network
from .fitted import Fitted
from .maps import ConceptMaps

ConceptsT = TypeVar("ConceptsT", bound="Concepts")
VERSION = 1  # of concept files
METHODS: dict[str, type["Concepts"]] = {}  # every subclass of Concepts enters itself


class Concepts(Fitted):
    """A way to find K concepts in feature vectors of width F.

    A method implements `_fit` and `_scores`. Features are (N, H, W, F) maps or (n, F) vectors.
    If its masks are not where `_scores` passes `thresholds_`, it also overrides `masks`, and gives
    the score that they do follow in `_graded` and `cutoffs_`.

    Attributes
    ----------
    bases_ : list of (F, d) arrays
        An orthonormal basis of each concept; d is 1 for a direction.
    thresholds_ : (K,) array
        Where each concept's mask ends.
    names_ : list of str
        One name a concept, "concept 0" and so on until `rename` is called.
    suggestions_ : list of lists of str, or None
        The words that `suggest_names` last found for each concept.
    found_in_ : (N, 64) array or None
        A sketch of each feature map that the concepts were fitted to, by which `explain` keeps
        those pictures out of its measures. Plain vectors leave none.
    """

    def discover(self: ConceptsT, network: Network, pictures: object) -> ConceptsT:
        """Find the concepts in pictures, as `network` sees them, and return this object.

        The network is noted, so that `locate` and `load_concepts` can tell it from another.
        """
        self._discover(check_network(network), pictures)
        self._saved_network = network.identity()
        return self

    def locate(self, network: Network, pictures: object, *, transfer: bool = False) -> ConceptMaps:
        """Find where the concepts lie in pictures, in any form that `load_images` takes.

        Directions mean nothing in another network than their own, so that is refused. Pass
        `transfer=True` where it is meant, as for a fine-tuned model or another size of picture.
        """
        self._check_fitted()
        images = check_network(network).see(pictures)
        if not transfer:
            self._check_same(network, "These concepts were found in")
        return self._locate(network, images)

    def save(self, path: PathLike, network: Network | None = None) -> None:
        """Write the concepts to `path`, noting `network` so that `load_concepts` can check it."""
        plain, nested = describe(self)
        plain["network"] = network.identity() if network else plain["network"]
        write_archive(path, "concepts", VERSION, plain, nested)

    def _discover(self, network: Network, pictures: object) -> None:
        self.fit(network.features(pictures))

    def _locate(self, network: Network, images: Array) -> ConceptMaps:
        return ConceptMaps(self, images, network.features(images), network)

    def _check_same(self, network: Network, subject: str) -> None:
        """Refuse a network that differs from the noted one. Its name does not count."""
        if not (noted := self._saved_network):
            return
        then, now = ({**one, **one["preprocessing"]} for one in (noted, network.identity()))
        differences = [key for key in ("weights", "layer", "size") if then[key] != now[key]]
        if "mean" in then and "mean" in now:
            differences += [k for k in ("mean", "std") if not np.allclose(then[k], now[k], 0, 1e-4)]
            if then.get("channels") != now.get("channels"):
                differences.append("channels")
        if differences:
            listed = "; ".join(f"{k} {then.get(k)!r} then, {now.get(k)!r} now" for k in differences)
            raise ValueError(
                f"{subject} another network ({then['model']} then, {now['model']} now): {listed}. "
                "Use that network, fed as it was; or if this is meant, pass transfer=True."
            )

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        METHODS[cls.__name__] = cls


def load_concepts(path: PathLike, network: Network | None = None) -> Concepts:
    """Read concepts written by `Concepts.save`.

    If the file notes a network and `network` is given, the two must agree in weights, layer and
    preprocessing.
    """
    with read_archive(path, "concepts", VERSION, "settings", "state") as entries:
        concepts = rebuild(entries)
    if network is not None:
        concepts._check_same(network, f"{path} was saved for")
    return concepts


def describe(concepts: Concepts) -> tuple[State, State]:
    """The method and its network; and its settings and state, the attributes that end in _."""
    concepts._check_fitted()
    # A device or a live generator belongs to the running program, not to the concepts.
    live = np.random.Generator | np.random.RandomState | torch.Generator
    settings = {
        name: None if name == "device" or isinstance(value, live) else value
        for name, value in concepts.get_params(deep=False).items()
    }
    state = {name: v for name, v in vars(concepts).items() if name[-1] == "_" and name[0] != "_"}
    plain = {"method": type(concepts).__name__, "network": concepts._saved_network}
    return plain, {"settings": settings, "state": state}


def rebuild(entries: State) -> Concepts:
    """The inverse of `describe`. The state must be whole: it names, cuts and scores K concepts."""
    if entries["method"] not in METHODS:
        raise ValueError(f"Define or import the method {entries['method']!r} before loading it.")
    concepts, network = METHODS[entries["method"]](**entries["settings"]), entries["network"]
    if network is not None and not {"model", "weights", "layer", "preprocessing"} <= set(network):
        raise ValueError("Its network is not described in full.")
    concepts.__dict__.update(entries["state"], _saved_network=network)
    count, width = len(concepts.bases_), len(concepts.bases_[0])
    concepts.rename(concepts.names_)
    if np.shape(concepts.thresholds_) not in ((), (count,)) or np.isnan(concepts.thresholds_).any():
        raise ValueError(f"thresholds_ must hold {count} numbers.")
    if any(basis.ndim != 2 or len(basis) != width for basis in concepts.bases_):
        raise ValueError(f"bases_ must hold arrays of shape ({width}, d).")
    if not np.isfinite(concepts.transform(np.linspace(0.5, 1, 2 * width).reshape(2, -1))).all():
        raise ValueError("Its scores are not finite.")
    return concepts


def check_network(network: object) -> Network:
    """Return `network` if it is one."""
    if not isinstance(network, Network):
        raise TypeError(
            f"network must be a Network, got {type(network).__name__}. It comes first, and the "
            "pictures second; make one with Network(model, layer)."
        )
    return network
