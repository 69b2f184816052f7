"""An explanation as HTML: the report, and what a notebook shows."""

import functools
from collections import Counter
from pathlib import Path

import numpy as np

from .. import __version__
from .._core.files import PathLike, atomic_write
from ..display import concept_crops, concept_tiles
from ..display.output import render
from .cards import PER_CLASS, Content, card, jpeg
from .findings import Evidence, Findings, Trial

MAX_BYTES = 4_500_000
MAX_CLASSES, MAX_SUSPECTS, MAX_CONFUSIONS = 24, 8, 4


def write(result: Findings, evidence: Evidence, path: PathLike) -> Path:
    """Write the report, with the largest pictures that keep it within its size."""
    for side in (168, 112, 64, 32):
        page = render("report.html", **_content(result, side, evidence))
        # A file name that is not valid Unicode is shown with a question mark.
        if len(data := page.encode(errors="replace")) <= MAX_BYTES:
            break
    with atomic_write(path) as file:
        file.write(data)
    return Path(path).expanduser()


def overview(result: Findings) -> str:
    """What was chosen, and the first concepts of the first classes."""
    return render("overview.html", **_content(result, 112, None))


def _content(result: Findings, side: int, evidence: Evidence | None) -> Content:
    names, counts, whole = result.class_names, Counter(result.labels.tolist()), evidence is not None

    @functools.cache
    def card_of(c: int, k: int) -> Content:
        at = result.classes.index(c), k
        others = np.delete(result.coverage[:, k], at[0])
        coverage = result.coverage[at], others.mean() if len(others) else None
        numbers = result.class_relevance[at], result.intervals[at], coverage
        return card(result.maps[result.labels == c], k, *numbers, result.flags, side, names[c])

    def describe(c: int, pictured: bool) -> Content:
        first = result.ranking(c, warn=False)[: PER_CLASS if whole else 2].tolist()
        return {
            "name": names[c],
            "count": counts[c],
            "right": int(np.sum(result.predictions[result.labels == c] == c)),
            "first": [result.concepts.names_[k] for k in first],
            "cards": [card_of(c, k) for k in first] if pictured else [],
        }

    # The classes with the most pictures get cards; among equals, those that one concept sways most.
    weight = dict(zip(result.classes, result.class_relevance.max(axis=1), strict=True))
    ranked = sorted(counts, key=lambda c: (-counts[c], -weight[c]))
    shown = sorted(ranked[: MAX_CLASSES if whole else 6])
    content: Content = {
        "result": result,
        "classes": [describe(c, True) for c in shown],
        "others": [describe(c, False) for c in sorted(ranked[len(shown) :])],
    }
    if evidence is None:
        return content
    rows = [result.classes.index(c) for c in shown]
    means, bounds = result.class_relevance[rows], result.intervals[rows]
    table = [
        {
            "name": result.concepts.names_[k] + result.concepts.hint(k),
            "flag": result.flags.get(k),
            "image": jpeg(concept_crops(result.maps, k, 1, size=96), min(side, 96)),
            "cells": [
                {"mean": m, "low": low, "high": high, "shade": abs(m) / (np.abs(means).max() or 1)}
                for m, (low, high) in zip(means[:, k], bounds[:, k], strict=True)
            ],
        }
        for k in np.argsort(-means.max(axis=0)).tolist()
    ]
    suspects = [trial for trial in evidence.transplants if trial.alarm]
    return content | {
        "evidence": evidence,
        "suspects": [
            _finding(result, trial, side) | {"card": card_of(trial.source, trial.concept)}
            for trial in suspects[:MAX_SUSPECTS]
        ],
        "more": suspects[MAX_SUSPECTS:],
        "alarms": [_finding(result, trial, side) for trial in evidence.checks if trial.alarm],
        "table": table,
        "confusions": _confusions(result, side),
        "version": __version__,
    }


def _finding(result: Findings, trial: Trial, side: int) -> Content:
    """A trial, with the picture that it misled most, before and after."""
    if trial.row is None or trial.picture is None:
        return {"trial": trial}
    image = jpeg([result.maps.images[trial.row], trial.picture], side)
    return {"trial": trial, "image": image, "true": result.class_names[result.labels[trial.row]]}


def _confusions(result: Findings, side: int) -> list[Content]:
    """Every kind of mistake. The most frequent show pictures, with the concept that pushed most."""
    wrong = result.labels != result.predictions
    pairs = Counter(
        zip(result.labels[wrong].tolist(), result.predictions[wrong].tolist(), strict=True)
    )
    found: list[Content] = []
    for rank, ((true, said), count) in enumerate(pairs.most_common()):
        rows, pictures = np.flatnonzero((result.labels == true) & (result.predictions == said)), []
        for n in rows[: 2 * (rank < MAX_CONFUSIONS)]:
            push = result.relevance_for((said, true), slice(n, n + 1))[0]
            k = int(push.argmax())
            tiles = [result.maps.images[n], *concept_tiles(result.maps, k, [n])]
            pictures.append(
                {
                    "file": result.files[n],
                    "image": jpeg(tiles[: 1 + (push[k] > 0)], side),
                    "concept": result.concepts.names_[k],
                    "push": push[k],
                    "margin": result.logits[n, said] - result.logits[n, true],
                }
            )
        names = {"true": result.class_names[true], "said": result.class_names[said]}
        found.append({**names, "count": count, "pictures": pictures})
    return found
