"""What `explain` returns."""

import numbers
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from torch import nn

from .. import display
from .._core.archives import State, read_archive, write_archive
from .._core.files import PathLike
from .._core.intervals import interval
from .._core.validation import RandomState, check_int
from ..discovery import ConceptMaps, search, suggest_names
from ..discovery.base import describe, rebuild
from ..discovery.segment_maps import SegmentMaps
from ..importance.targets import Name, Target
from ..networks import Network
from ..networks.copies import independent_copy
from ..networks.feeding import Feed, Transform
from ..networks.image_text import SIGLIP, Embedder
from . import contrasts, reports, tables
from .evidence import Plan, gather
from .findings import Evidence, Findings, Trial

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

VERSION = 1  # of explanation files
_DATA = [field.name for field in fields(Findings) if field.name != "maps"]


@dataclass(repr=False, eq=False)
class Explanation(Findings):
    """A model's concepts, and what each of its classes rests on. In a notebook it shows itself.

    A class's *score* is its logit minus the mean logit of the other classes examined, or of all
    other outputs if it is the only one. A concept's *relevance* in a picture is how far a score
    falls when the concept's mask is replaced by a reference. Masks overlap and leave gaps, so
    relevances do not add up to the score; `why` gives parts that do. A concept's *pull* is how far
    it raises a score when it is pasted into pictures of other classes; see `Trial`.

    It is plain data about the model as it was, and does not change when that is trained further.

    Attributes
    ----------
    network : Network or None
        A copy of the model, cut at the chosen layer. A file does not hold it.
    maps : ConceptMaps
        Of the N pictures that were held out from discovery. Everything is measured on these.
    labels, logits, files : (N,) ints, (N, C) array, list of N str
        Their classes, as indices of outputs; the model's logits; and their paths within the folder,
        or their numbers.
    drops : (N, K, C) array
        How far each logit falls when each concept's mask is replaced.
    model_name, class_names, notes : str, and two lists of str
        The model; one name for each output; and what was chosen, and what limits the result.
    limits, guessing : list of str, bool
        The notes that limit the result; and whether the model is no better than guessing.
    labelled, binary : bool
        Whether the classes come from labels, and not from predictions; and whether the model has
        one output z, which counts as the two logits (0, z).
    target, target_relevance
        The class or pair that was asked for, by index, and its relevance. Of a function, only the
        relevance is kept.
    reference, in_features : array, bool
        What replaces a region: features (H, W, F), or pixels if the layer is bypassed; and which.
    discovery_images, discovery_labels : arrays
        The pictures that were not held out, from which `repair` learns.
    """

    network: Network | None
    _setting: State  # the network's identity, its output and its feed
    _evidence: Evidence | Plan

    @property
    def evidence(self) -> Evidence:
        """All trials of concepts and of whole pictures. They run when first asked for."""
        if isinstance(self._evidence, Plan):
            self._evidence = gather(self, self._unchanged_network(), self._evidence)
        return self._evidence

    @property
    def suspects(self) -> list[tuple[int, int]]:
        """(class, concept) pairs to look at first: what moves the model, and should not.

        Pasted into other pictures, each of these concepts pulls them toward its class, and the
        second opinion does not take it for a part of the object. Each class's best comes before
        any class's second. Without a second opinion, true parts are among them too.
        """
        found = self.evidence.transplants
        return [(trial.toward, cast(int, trial.concept)) for trial in found if trial.alarm]

    @property
    def checks(self) -> list[Trial]:
        """Changes of the whole picture: zoom, blur, grain, colour, the surroundings and more.

        `Trial` has their names. Each is listed for the class that it favours most, and again for
        any other with an alarm; the surroundings only if some class has its own.
        The list is empty where nothing can be tested, and `evidence.limits` says why.
        """
        return self.evidence.checks

    def table(self) -> "pandas.DataFrame":
        """One row for each class and concept, with its relevance, area and pull.

        The pull is missing where the concept is a part of the object, or not typical of the class.
        `ssccd explain --table` writes the same rows safely for a spreadsheet.
        """
        return tables.by_concept(self, self.evidence)

    def pictures(self, concept: int | str) -> list[tuple[str, float]]:
        """The held-out files, each with its best score for a concept, the strongest first."""
        scores = self.maps.closeness[:, self.index(concept)]
        return [(self.files[n], float(scores[n])) for n in np.argsort(-scores, kind="stable")]

    def suggest_names(
        self, words: Sequence[str] | None = None, *, image_text: str | Embedder = SIGLIP
    ) -> list[list[tuple[str, float]]]:
        """For each concept, up to three (word, score), the best first; none if no word is good.

        Later figures and reports show them as suggestions. See `su.discovery.suggest_names`.
        """
        return suggest_names(self.maps, words, image_text=image_text)

    def search(self, phrase: str, *, image_text: str | Embedder = SIGLIP) -> list[int]:
        """The concepts' indices, the best match for a phrase first, with a warning if none fits."""
        return search(self.maps, phrase, image_text=image_text)

    def compare(self, first: Name, second: Name) -> contrasts.Comparison:
        """Say which concepts two classes share, and which part them."""
        return contrasts.compare(self, first, second)

    def why(
        self,
        picture: object,
        versus: Name | None = None,
        *,
        target: Name | None = None,
        random_state: RandomState = 0,
    ) -> contrasts.Why:
        """Split one picture's margin of `target` over `versus` among its concepts.

        `picture` is the index of a held-out picture, or any one picture that `load_images` takes.
        The target is by default the strongest class other than `versus`, and `versus` the strongest
        class other than the target.
        """
        network, count = self._unchanged_network(), len(self.maps)
        if isinstance(picture, numbers.Integral):
            one = self.maps[check_int(picture, "picture", -count, count - 1)]
        else:
            one = self.concepts.locate(network, picture, transfer=True)
            one.scale = self.maps.scale
        if len(one) != 1:
            raise ValueError(f"picture must be one picture, got {len(one)}.")
        return contrasts.why(self, network, one, target, versus, random_state)

    def plot(self, name: Target | None = None, n: int = 6, **options: Any) -> "Figure":
        """Draw the first `n` concepts of `ranking(name)`; `options` go to `plot_concepts`."""
        rows, values = self._measured(name)
        low, high = interval(values).T
        titles = [
            f"{own}{self.concepts.hint(k)}: relevance {mean:.2f} ({low[k]:.2f} to {high[k]:.2f})"
            + (f", {self.flags[k].split(':')[0]}" if k in self.flags else "")
            for k, (own, mean) in enumerate(zip(self.concepts.names_, values.mean(0), strict=True))
        ]
        subset = self.ranking(name, warn=False)[:n].tolist()
        return display.plot_concepts(self.maps[rows], subset=subset, titles=titles, **options)

    def explore(self, **options: Any) -> None:
        """Browse the held-out pictures concept by concept, and name the concepts."""
        display.explore(self.maps, relevance=self.relevance, **options)

    def report(self, path: PathLike = "report.html") -> Path:
        """Write one HTML file that needs nothing else, under 5 MB, and return its path."""
        return reports.write(self, self.evidence, path)

    def save(self, path: PathLike) -> None:
        """Write all but the model to one file for `load_explanation`. It holds the pictures.

        The tests behind `suspects` and `checks` run first, since they need the model.
        """
        plain, nested = describe(self.concepts)
        pictures = self.maps.images, self.discovery_images
        nested |= {
            "data": {name: getattr(self, name) for name in _DATA},
            "evidence": asdict(self.evidence),
            "maps": self.maps._state(),
            "inputs": [getattr(images, "inputs", None) for images in pictures],
        }
        write_archive(path, "explanation", VERSION, plain | {"setting": self._setting}, nested)

    def __repr__(self) -> str:
        lines = list(self.notes)
        for c in self.classes:
            first = ", ".join(self.concepts.names_[k] for k in self.ranking(c, warn=False)[:3])
            lines.append(f"{self.class_names[c]} rests most on {first}.")
        lines += [f"Flagged: {self.concepts.names_[k]}, {why}." for k, why in self.flags.items()]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return reports.overview(self)

    def _unchanged_network(self) -> Network:
        if self.network is None:
            raise ValueError(
                "This needs the model: open the file with load_explanation(model=...)."
            )
        if self.network.identity()["weights"] != self._setting["weights"]:
            raise ValueError(
                "The model's weights have changed since it was explained. Give the model as it "
                "was then, or explain it again."
            )
        return self.network


def load_explanation(
    path: PathLike,
    model: str | nn.Module | Network | None = None,
    *,
    transform: Transform | None = None,
) -> Explanation:
    """Read what `Explanation.save` wrote. That takes neither the model nor pickle.

    Parameters
    ----------
    model : a name, an nn.Module or a Network, optional
        Needed for `why` and `repair`. It must have the weights that were explained, and is cut and
        fed as it was then.
    transform : callable, optional
        A file holds no code. If a transform prepared the pictures, `why` needs it for new ones.
    """
    given = model if model is None or isinstance(model, Network) else Network(model)
    parts = "settings", "state", "data", "evidence", "maps", "inputs"
    with read_archive(path, "explanation", VERSION, *parts) as saved:
        data, setting, (held, seen) = saved["data"], saved["setting"], saved["inputs"]
        feed, own = Feed.restore(setting["feed"], transform), given and given._runner.stated
        if (
            own
            and setting["transformed"]
            and (own.origin == "published") == (feed.origin == "published")
        ):
            feed.transform = transform or own.transform
        kind = SegmentMaps if "_pieces" in saved["maps"] else ConceptMaps
        maps = kind._restore(rebuild(saved), saved["maps"])
        maps.images = feed.mark(maps.images, held)
        data["discovery_images"] = feed.mark(data["discovery_images"], seen)
        data["target"] = tuple(data["target"]) if np.ndim(data["target"]) else data["target"]
        found = saved["evidence"]
        trials = ([Trial(**one) for one in found[name]] for name in ("transplants", "checks"))
        evidence = Evidence(next(trials), next(trials), found["limits"])
        result = Explanation(maps=maps, network=None, _setting=setting, _evidence=evidence, **data)
    if given is not None:
        network = given._of(independent_copy(given.model), result.model_name, feed)
        network.layer, network.output = setting["layer"], setting["output"]
        result.network = maps.network = network
        result._unchanged_network()
    return result
