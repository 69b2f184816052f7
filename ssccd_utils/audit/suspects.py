"""Suspects: concepts that pull other pictures toward a class, and are no part of its object."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._core.progress import progress
from .._core.validation import Array
from .findings import Findings, Trial, confinement
from .trials import LEAST_ELSEWHERE, Bench, donors, paint, regions, sharing

LEAST_PULL = 0.05
# A weak model's gap is small, so any change has a large pull. The interval must therefore start at
# this share of the deviation of the class's score.
CLEAR = 0.1
PART = 0.5  # a concept that lies this far on the object is a part of it
OBJECT = 0.6  # a cell that does is neither taken from a picture nor covered in one
ALONE, FAIR = 0.25, 0.43  # the weight of how a concept looks alone; the opinion that then clears it
# Transplants to see whether a concept pulls at all, and to measure it. Two classes need more, since
# all that the receiving picture loses counts for the other.
FIRST, ALL, ALL_FOR_TWO = 6, 12, 20
DONORS, PAIRS, RETRIED = 6, 32, 8  # pictures that give; pairs tried; suspects tried a second time


def transplant_concepts(bench: Bench, again: Callable[[], Array]) -> list[Trial]:
    """A trial for each likely pair of class and concept, with the suspects first.

    `again` gives the held-out pictures' masks (N, h, w, K) for the concepts of another seed.
    """
    result, pairs, trials = bench.result, _pairs(bench), []
    tried = set(pairs)
    for c, k in progress(pairs, "Transplanting the concepts"):
        shown = sharing(bench.labels, result.masks[..., k])
        sharers = [other for other in shown if other in bench.gaps and (other, k) not in tried]
        found = _try(bench, c, result.masks[..., k], sharers)
        _look_again(bench, found, result.masks[..., k])
        for trial in found:
            trial.concept = k
            trials.append(trial)
            tried.add((trial.toward, k))

    trials = _ranked(result, trials)
    suspects = [trial for trial in trials if trial.alarm][:RETRIED]
    others = again() if suspects else result.masks
    for trial in progress(suspects, "Trying another seed"):
        trial.sure = _recurs(bench, trial, others)
        leads = bench.scores[:, result.classes.index(trial.toward)]
        right = (result.predictions == bench.labels) & (bench.labels != trial.toward)
        near = [n for n in np.argsort(-leads) if right[n] and bench.labels[n] != trial.source]
        if trial in suspects[:3] and len(rows := np.array(near[:2])):
            masks, judged = result.masks[..., trial.concept], trial.opinion is not None
            changed = _paste(bench, trial.source, masks, rows, judged)
            bench.illustrate(trial, rows, changed, bench.logits(changed))
    return trials


def _look_again(bench: Bench, trials: list[Trial], masks: Array) -> None:
    """Show the second opinion a concept alone, if it pulls.

    The map of the object only compares the places within a picture. Where the object fills the
    picture, some of it must lie low on that map.
    """
    c, place = trials[0].source, trials[0].opinion
    if bench.opinion and place is not None and any(trial.alarm for trial in trials):
        rows = donors(masks, bench.own(c))[:2]
        alone = bench.opinion.alone(c, rows, regions(masks[rows], bench.network.shape, 0.5))
        for trial in trials:
            trial.opinion = (1 - ALONE) * place + ALONE * alone
            trial.alarm &= trial.opinion < FAIR


def _ranked(result: Findings, trials: list[Trial]) -> list[Trial]:
    """The suspects first: each class's best before any second, and judged ones before others.

    What pulls hard for its size ranks high, as far as it is off the object and confined to its
    class. Without a second opinion, size is all that tells a mark from an object. It then counts
    more, and the classes do not take turns.
    """

    def merit(trial: Trial) -> float:
        areas, row = result.coverage[:, trial.concept], result.classes.index(trial.source)
        pull = (
            np.nan_to_num(trial.pull) * confinement(areas[row], np.delete(areas, row).mean()) ** 2
        )
        if trial.opinion is None:
            return pull / areas[row] ** 0.5
        return pull / areas[row] ** 0.25 * min(FAIR + 0.05 - trial.opinion, 0.3)

    ahead, places = dict.fromkeys(result.classes, 0), {}
    in_turn = any(trial.opinion is not None for trial in trials)
    for trial in sorted(trials, key=merit, reverse=True):
        places[trial] = not trial.alarm, in_turn * ahead[trial.toward], trial.opinion is None
        ahead[trial.toward] += trial.alarm
    return sorted(places, key=lambda trial: places[trial])


def _recurs(bench: Bench, trial: Trial, others: Array) -> bool:
    """Whether one of the concepts `others` marks much the same places, and pulls enough too."""
    rows = bench.labels == trial.source
    mine, theirs = bench.result.masks[rows][..., [trial.concept]], others[rows]
    overlap = (mine & theirs).sum(axis=(0, 1, 2)) / (mine | theirs).sum(axis=(0, 1, 2))
    if overlap.max() < 1 / 3:
        return False
    sharers = [] if trial.toward == trial.source else [trial.toward]
    again = _try(bench, trial.source, others[..., overlap.argmax()], sharers)
    return any(one.alarm and one.toward == trial.toward for one in again)


def _pairs(bench: Bench) -> list[tuple[int, int]]:
    """Each concept with the class that has most of it, and then with others that have much."""
    result, found = bench.result, []
    coverage = result.coverage
    for row, c in enumerate(result.classes):
        shown = result.masks[bench.labels == c].any(axis=(1, 2)).sum(axis=0)
        for k, area in enumerate(coverage[row]):
            # What all classes show in like amounts tells none of them apart.
            others = np.delete(coverage[:, k], row)
            much = area >= max(0.5 * others.max(), min(1.5 * others.mean(), 4 * others.min()))
            if c in bench.gaps and shown[k] >= 3 and much:
                rank = np.sum(coverage[:, k] > area)
                found.append((rank, -area / coverage[:, k].mean(), c, k))
    return [(c, k) for *_, c, k in sorted(found)[:PAIRS]]


def _try(bench: Bench, c: int, masks: Array, sharers: list[int]) -> list[Trial]:
    """Unless the concept is a part of class c's object, paste it into pictures that lack it.

    The first trial is toward c. One toward a class among `sharers`, which have less of the
    concept, follows if that class gains most from it.
    """
    opinion = None
    if bench.opinion and bench.opinion.gap(c):
        given = donors(masks, bench.own(c))[:DONORS]
        opinion = float(bench.opinion.objects(given)[masks[given]].mean())
        if opinion >= PART:
            return [Trial("transplant", c, c, np.nan, np.nan, np.nan, opinion=opinion)]
    count = ALL if len(bench.result.classes) > 2 else ALL_FOR_TWO
    rows = bench.others(c)[: count + FIRST]
    plenty = masks[rows].mean(axis=(1, 2)) > 0.5 * masks[bench.labels == c].mean()
    rows = rows[np.argsort(plenty, kind="stable")][:count]
    changed = _paste(bench, c, masks, rows, opinion is not None)

    def measure(toward: int, logits: Array) -> Trial:
        kept = np.flatnonzero(bench.labels[rows[: len(logits)]] != toward)
        least = LEAST_PULL if toward == c else LEAST_ELSEWHERE
        trial = bench.trial("transplant", toward, rows[kept], changed[kept], logits[kept], least)
        trial.source, trial.opinion = c, opinion
        trial.alarm &= trial.low >= CLEAR * bench.spread(toward)
        return trial

    # Without a second opinion this may be class c's object, which is no shortcut of another's.
    judged = [] if opinion is None else sharers
    classes = [c, *(other for other in judged if np.sum(bench.labels[rows[:FIRST]] != other) > 1)]
    logits = bench.logits(changed[:FIRST])
    own, *rest = (measure(toward, logits) for toward in classes)
    hopeful = own.pull > 0.3 * LEAST_PULL or any(t.pull > 0.6 * LEAST_ELSEWHERE for t in rest)
    if hopeful and len(rows) > FIRST:
        logits = np.r_[logits, bench.logits(changed[FIRST:])]
        own, *rest = (measure(toward, logits) for toward in classes)
    best = max([own, *rest], key=lambda trial: trial.pull)
    return [own, best] if best is not own and best.alarm else [own]


def _paste(bench: Bench, c: int, masks: Array, rows: Array, judged: bool) -> Array:
    """Where the objects are known, each donor goes where least of it is lost to them."""
    given = np.resize(donors(masks, bench.own(c))[:DONORS], len(rows))
    room = np.ones((len(rows), len(given), *masks.shape[1:]), np.float32)
    if judged and bench.opinion:
        takers, givers = (bench.opinion.objects(some) < OBJECT for some in (rows, given))
        room = (takers[:, None] & givers).astype(np.float32)
    match = linear_sum_assignment((room * masks[given]).sum(axis=(2, 3)), maximize=True)
    given, shape = given[match[1]], bench.network.shape
    pixels = regions(masks[given], shape) & ~regions(1 - room[match], shape, 0.5)
    return paint(bench.network, bench.images[rows], pixels, bench.images[given])
