"""From a model and its pictures to an explanation, with every choice made and stated."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.base import clone
from torch import nn

from .._core.progress import progress
from .._core.validation import (
    Array,
    RandomState,
    as_rng,
    check_int,
    draw_seed,
    to_tensor,
)
from ..data.labelled import Catalogue
from ..data.labels import Labels
from ..discovery import ConceptMaps, Concepts, MarkedParts, RecurringParts
from ..importance.regions import Regions
from ..importance.replacing import GRAY
from ..importance.targets import Classes, Target
from ..networks import Network
from ..networks.copies import independent_copy
from ..networks.feeding import Transform
from ..networks.image_text import SIGLIP, Embedder
from ..networks.modules import unwrap
from ..networks.published import Channels, Size
from . import holdout, notes
from .evidence import Plan
from .explanation import Explanation
from .outputs import match_labels
from .repairs import Repaired
from .trials import logits_from

MIN_PICTURES, MIN_PER_CLASS, USUAL_PICTURES = 16, 4, 300


def explain(
    model: str | nn.Module | Network,
    pictures: object,
    *,
    transform: Transform | None = None,
    size: Size | None = None,
    mean: Channels | None = None,
    std: Channels | None = None,
    labels: Labels = None,
    class_names: Sequence[str] | None = None,
    layer: str | None = None,
    target: Target | None = None,
    n_concepts: int | None = None,
    method: Concepts | None = None,
    max_pictures: int | None = None,
    transfer: bool = False,
    second_opinion: str | Embedder | None = SIGLIP,
    verbose: bool = True,
    random_state: RandomState = 0,
) -> Explanation:
    """Find a model's concepts in pictures, and measure what each class rests on.

    Two thirds of each class's pictures serve to discover the concepts, and the rest to measure
    them. A picture that is present twice counts once. The model is left as it was, and nothing is
    written to disk.

    Parameters
    ----------
    model : a name, an nn.Module or a Network
    pictures : anything that `load_images` takes, a folder of class folders, a Dataset or DataLoader
        At least 16; 30 a class and 100 in all are better. Damaged files are skipped with a warning.
    transform, size, mean, std : optional
        How the model is fed, as in `Network`. They are not needed for a Dataset of tensors, nor
        for a model with published settings.
    labels : list, dict, str or False, optional
        As in `load_labelled`. Without them the classes come from the folders or the data set, else
        from the predictions. A name goes to the output of that name, and a number to that output.
        Outputs without names take those of as many folders, in `ImageFolder`'s order.
    class_names : one name for each output, optional
    layer : str, optional
        By default the network's own, else `Network.default_layer()`.
    target : a class, a pair of classes or a function, optional
        What `relevance` explains in every picture, in place of its own class. A pair stands for
        the difference of two logits, and a function maps logits (B, C) to (B,).
    n_concepts : int, optional
        By default 10 for one class and 20 for several.
    method : a discovery method, optional
        By default `RecurringParts` for one class, and `MarkedParts` for several. One that is
        already fitted is used as it is, and measured on pictures that it was not found in.
    max_pictures : int, optional
        Of more than this, a sample is read, in which the classes take turns. By default it is 300,
        or four a class if that is more.
    transfer : bool
        For a fitted method, as in `Concepts.locate`.
    second_opinion : the name of an image-text model, or None
        It clears the concepts that are true parts of a class, once `suspects`, `checks` or the
        report is asked for. It needs the extra `words`, downloads 813 MB on first use, and sends
        no picture anywhere. Where it is missing, the report says what could not be judged.
    verbose : bool
        Whether to print what was chosen. It is kept in the result's `notes`.
    random_state : int, Generator or None
        Draws the sample and the split, and seeds the default method and the tests.

    Examples
    --------
    >>> result = explain(model, "flowers", transform=my_transform)
    >>> result.report("report.html")
    """
    rng = as_rng(random_state)
    if n_concepts is not None:
        check_int(n_concepts, "n_concepts", maximum=100)
    if method is not None and not isinstance(method, Concepts):
        raise TypeError(f"method must be a discovery method such as NMF(10), got {method!r}.")
    network = _snapshot(model, transform, size, mean, std)
    catalogue = Catalogue(pictures, labels, class_names or ())
    if max_pictures is None:
        count = len(catalogue.names or set(catalogue.classes) or class_names or ())
        max_pictures = max(USUAL_PICTURES, MIN_PER_CLASS * count)
    with network._runner.reading(catalogue.source) as (feed, read):
        drawn = catalogue.draw(
            check_int(max_pictures, "max_pictures", MIN_PICTURES), read, True, rng
        )
        images = feed.join(drawn.pictures)
        drawn.pictures.clear()
    names = Classes.of(network.class_names, class_names)
    network = network.at(layer or network.layer or network.default_layer())

    shows = holdout.photographs(images, [catalogue.origin(row) for row in drawn.rows])
    kinds = np.c_[shows, 0 * shows if drawn.labels is None else drawn.labels]
    kept = np.sort(np.unique(kinds, axis=0, return_index=True)[1])
    if len(kept) < MIN_PICTURES:
        raise ValueError(
            f"Too few pictures: there are {len(kept)} distinct ones, and finding concepts in some "
            f"and testing them on others takes at least {MIN_PICTURES}. About 100 do well."
        )
    images, shows = images[kept], shows[kept]
    features, in_features = network.features(images), not network.bypassed
    logits = logits_from(network, images, features, names)
    classes, least = logits.argmax(axis=1), max(MIN_PER_CLASS, len(images) // 20)
    if drawn.labels is not None:
        classes, names = match_labels(drawn.labels[kept], drawn.names, names, classes)
        least = MIN_PER_CLASS
    involved = [] if target is None else names.involved(target)
    if drawn.labels is None and involved and np.bincount(classes).max() < least:
        classes = np.full_like(classes, involved[0])

    fitted = method if method is not None and "bases_" in vars(method) else None
    barred = np.zeros(len(images), bool)
    if fitted is not None and not transfer:
        fitted._check_same(network, "These concepts were found in")
    if fitted is not None and fitted.found_in_ is not None:
        barred = holdout.served_before(features, fitted.found_in_)
    seen, unseen = holdout.split(classes, shows, barred, least, rng)
    examined, identity = np.unique(classes[unseen]), network.identity()
    concepts = _method(method, n_concepts, len(examined), rng)
    if fitted is None and concepts.segmented_:
        concepts.discover(network, images[seen])
    elif fitted is None:  # the features are at hand
        known = classes[seen] if len(examined) > 1 else None
        concepts.fit(features[seen], known)._saved_network = identity
    if concepts.segmented_:
        maps = concepts.locate(network, images[unseen], transfer=True)
    else:
        maps = ConceptMaps(concepts, images[unseen], features[unseen], network)
    groups = [rows for c in examined if len(rows := seen[classes[seen] == c])]
    reference = _reference(network, features if in_features else images, groups, in_features)
    pooled = features.mean(axis=(1, 2))[np.r_[unseen, seen]]
    del features

    rows, short = drawn.rows[kept][unseen].tolist(), catalogue.short
    result = Explanation(
        model_name=network.name,
        maps=maps,
        labels=classes[unseen],
        logits=logits[unseen],
        drops=_drops(network, maps, logits[unseen], reference, in_features, names),
        files=[(short[row] if short else None) or f"picture {row}" for row in rows],
        class_names=list(names.names),
        notes=[],
        limits=[],
        guessing=drawn.labels is not None
        and len(examined) > 1
        and notes.is_guessing(classes, logits.argmax(axis=1)),
        labelled=drawn.labels is not None,
        binary=names.binary,
        target=(involved[0], involved[1]) if len(involved) == 2 else next(iter(involved), None),
        target_relevance=None,
        reference=reference,
        in_features=in_features,
        discovery_images=images[seen],
        discovery_labels=classes[seen],
        network=network,
        _evidence=Plan(second_opinion, fitted is None, draw_seed(rng), pooled),
        _setting={key: identity[key] for key in ("weights", "layer")}
        | {"output": network.output, "feed": feed.describe(), "transformed": bool(feed.transform)},
    )
    if target is not None:
        result.target_relevance = result.relevance_for(target)
    unverified = fitted is not None and (fitted.found_in_ is None or transfer)
    result.notes += notes.on_model(result, network)
    result.notes += notes.on_pictures(result, catalogue.total, drawn, len(kept))
    result.notes += notes.on_concepts(result, fitted is not None, unverified)
    limits = notes.on_limits(result, classes, logits.argmax(axis=1))
    result.limits += limits + notes.on_classes(result, classes, least)
    result.notes += notes.on_reference(result, _alone(network, maps, reference, names))
    result.notes += result.limits
    for limit in limits:
        warnings.warn(limit, stacklevel=2)
    if verbose:
        print(result)
    return result


def _snapshot(
    model: str | nn.Module | Network,
    transform: Transform | None,
    size: Size | None,
    mean: Channels | None,
    std: Channels | None,
) -> Network:
    """A network of the model as it is now, which further training does not reach."""
    model = model.network if isinstance(model, Repaired) else model
    if isinstance(model, Network):
        if any(value is not None for value in (transform, size, mean, std)):
            raise ValueError("A Network says how it is fed. Give it transform, size, mean or std.")
        return model._of(independent_copy(model.model), model.name)
    copied = model if isinstance(model, str) else independent_copy(unwrap(model))
    return Network(copied, transform=transform, size=size, mean=mean, std=std)


def _reference(network: Network, inputs: Array, groups: list[Array], in_features: bool) -> Array:
    """The mean over the classes whose rows are in `groups`, or for one class a plain picture.

    A reference from the picture's own class would replace a wheel by a wheel, and score every part
    near zero.
    """
    if len(groups) > 1:
        means = (inputs[rows].mean(axis=0, dtype=np.float32) for rows in groups)
        return np.asarray(sum(means)) / len(groups)
    plain = np.full((1, 3, *network.shape), GRAY, np.uint8)
    if not in_features:
        return plain[0]
    feed = network._runner.feed
    return network.features(feed.join([feed.normalize(to_tensor(plain) / 255)[0]]))[0]


def _alone(network: Network, maps: ConceptMaps, reference: Array, names: Classes) -> Array:
    """The logits (C,) of the reference itself."""
    replacer, masks = next(iter(Regions(network, maps[0], None).each(on_grid=not network.bypassed)))
    return names.widen(replacer.logits(np.ones_like(masks[:1]), reference))[0].numpy()


def _drops(
    network: Network,
    maps: ConceptMaps,
    logits: Array,
    reference: Array,
    in_features: bool,
    names: Classes,
) -> Array:
    """How far each logit falls when each concept's mask is replaced, (N, K, C)."""
    drops = np.zeros((len(maps), maps.scores.shape[-1], logits.shape[1]), np.float32)
    pictures = Regions(network, maps, None).each(on_grid=in_features)
    for n, (replacer, masks) in enumerate(progress(pictures, "Weighing the concepts", len(maps))):
        if (present := masks.any(axis=(1, 2))).any():
            without = names.widen(replacer.logits(masks[present], reference))
            drops[n, present] = logits[n] - without.numpy()
    return drops


def _method(
    method: Concepts | None, count: int | None, n_classes: int, rng: np.random.Generator
) -> Concepts:
    if method is None:
        if n_classes == 1:
            return RecurringParts(count or 10, random_state=draw_seed(rng))
        return MarkedParts(count or 20, random_state=draw_seed(rng))
    if "bases_" not in vars(method):
        return clone(method).set_params(**({} if count is None else {"n_concepts": count}))
    if count not in (None, method.n_concepts_):
        raise ValueError(f"method is fitted, with {method.n_concepts_} concepts; omit n_concepts.")
    return method
