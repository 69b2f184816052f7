"""The audit's scorecard: which shortcuts it finds, what it suspects wrongly, and what repair does.

    python -m benchmarks.beyond.shortcuts    # about nine hours on one core; it resumes

Models that `--cases` leaves out keep their recorded results, each with its commit.

For each model of `_cases.py` and each seed, a last layer is trained on some pictures, and `explain`
gets the model and other pictures, with no settings. The audit's rules were set on the "tuning" half
of the models. The truth comes from drawing each shortcut into a third set:

- The model *uses* a shortcut if drawing it raises its class by half a logit or more over the
  bystanders: the classes other than the picture's own, whose object the drawing partly hides.
- A concept *is* the shortcut if it covers the drawn pixels three times as much as it covered that
  place before, and more than it covers its class's pictures.
- A shortcut is *found* if such a concept is among the first three suspects, for the right class,
  or if a check that names it raises an alarm for that class. The surroundings must name the right
  thing. The rim also names a background, except in "without the rim for backgrounds". A change of
  the whole picture can switch on a concept too, which "by alarms for spread-out kinds" ignores.
"""

import argparse
import copy
import functools
import json
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression

import ssccd_utils as su
from benchmarks.beyond._cases import ALARMS, BACKGROUNDS, CASES, NO_REGION, draw, pictures
from benchmarks.shared.intervals import student
from benchmarks.shared.records import VERSION, destination, record, so_far
from benchmarks.shared.resume import part
from ssccd_utils.audit.findings import contrast, over_bystanders
from ssccd_utils.networks.image_text import SIGLIP, ImageText

USED, TOP, FRESH = 0.5, 3, 15
POOLED = {}  # the last layer's inputs, by a picture's hash: the seeds share most pictures


class Study:
    """One seed's model, the pictures to audit, and fresh ones with the shortcuts drawn in."""

    def __init__(self, case, body, seed):
        rng, self.body = np.random.default_rng(seed), body
        fillers = rng.permutation(case.fillers)[: case.n_classes - len(case.natural)].tolist()
        self.names = [*case.natural, *fillers]
        self.shortcuts = [*case.natural.values(), *case.planted]  # of the first classes
        counts = case.train, case.shown, FRESH // case.n_classes
        sets = []
        for c, name in enumerate(self.names):
            own = rng.permutation(pictures(case.source, name, sum(counts) + 20))[: sum(counts)]
            if c < len(case.planted):
                marked = rng.random(len(own)) < rng.uniform(0.5, 0.9)
                marked[-counts[2] :] = False
                own[marked] = draw(own[marked], case.planted[c], rng)
            sets.append(np.split(own, np.cumsum(counts)[:2]))
        train, self.shown, self.fresh = map(np.concatenate, zip(*sets, strict=True))
        fit = LogisticRegression(max_iter=2000).fit(self.pool(train), self.labels(train))
        weight, bias = fit.coef_, fit.intercept_
        if len(weight) == 1:
            weight, bias = np.r_[-weight, weight] / 2, np.r_[-bias, bias] / 2
        self.model = copy.deepcopy(body.model)
        self.model.fc = torch.nn.Linear(*weight.T.shape)
        self.model.fc.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
        self.others = [self.fresh[self.labels(self.fresh) != c] for c in range(len(self.shortcuts))]
        self.drawn = [draw(*pair, rng) for pair in zip(self.others, self.shortcuts, strict=True)]

    def labels(self, images):
        return np.repeat(range(len(self.names)), len(images) // len(self.names))

    def pool(self, images):
        keys = [hash(image.tobytes()) for image in images]
        if new := [n for n, key in enumerate(keys) if key not in POOLED]:
            found = self.body.features(images[new]).mean(axis=(1, 2))
            POOLED.update(zip([keys[n] for n in new], found, strict=True))
        return np.array([POOLED[key] for key in keys])

    def truth(self, model, c):
        """The rise of class c when its shortcut is drawn in: in logits, and as a pull."""
        with torch.no_grad():
            drawn, others, fresh = (
                model.fc(torch.tensor(self.pool(x))).numpy()
                for x in (self.drawn[c], self.others[c], self.fresh)
            )
        labels, scores = self.labels(self.fresh), contrast(fresh)[:, c]
        rise = float(over_bystanders(drawn - others, labels[labels != c], c).mean())
        return rise, rise / float(scores[labels == c].mean() - scores[labels != c].mean())

    def concepts_of(self, result, c):
        """The concepts that are class c's shortcut."""
        pair = self.others[c][:8], self.drawn[c][:8]
        before, after = (result.concepts.locate(result.network, x).masks() for x in pair)
        changed = torch.tensor((pair[0] != pair[1]).any(axis=1)).float()
        place = torch.nn.functional.adaptive_avg_pool2d(changed, before.shape[1:3]).numpy() >= 0.25
        before, after = before[place].mean(axis=0), after[place].mean(axis=0)
        return np.flatnonzero(after > np.maximum(3 * before, result.coverage[c])).tolist()

    def explain(self, second_opinion, seed):
        options = {"second_opinion": second_opinion, "verbose": False, "random_state": seed}
        labels = self.labels(self.shown)
        return su.explain(self.model, self.shown, labels=labels, class_names=self.names, **options)


class Remembering:
    """An image-text model that embeds no picture or phrase twice, since seeds share many."""

    def __init__(self, name):
        self.model, self.known = ImageText(name), {}
        self.text = functools.cache(lambda phrase: self.model.texts([phrase])[0])

    def texts(self, phrases):
        return np.array([self.text(phrase) for phrase in phrases])

    def pictures(self, images):
        keys = [hash(image.tobytes()) for image in images]
        if new := [n for n, key in enumerate(keys) if key not in self.known]:
            found = zip(*self.model.pictures(images[new]), strict=True)
            self.known.update(zip([keys[n] for n in new], found, strict=True))
        return tuple(map(np.array, zip(*(self.known[key] for key in keys), strict=True)))


def run(case, body, judge, seed):
    """What one audit found, as JSON. The first shortcut that it finds by a suspect is repaired."""
    study = Study(case, body, seed)
    result = study.explain(judge, seed)
    suspects = [trial for trial in result.evidence.transplants if trial.alarm]
    alarms = [(check.thing or check.name, check.toward) for check in result.checks if check.alarm]
    found = {
        "accuracy": float(np.mean(result.predictions == result.labels)),
        "suspects": len(suspects),
        "sure": sum(trial.sure for trial in suspects),
        "unjudged": sum(trial.opinion is None for trial in suspects),
        "alarms": [name for name, _ in alarms],
        "shortcuts": [],
    }
    for c, kind in enumerate(study.shortcuts):
        concepts, (rise, pull) = study.concepts_of(result, c), study.truth(study.model, c)
        hits = [n for n, t in enumerate(suspects) if t.toward == c and t.concept in concepts]
        own = {"kind": kind, "class": study.names[c], "rise": rise, "concept": bool(concepts)}
        alarm = [name for name, toward in alarms if toward == c and name in ALARMS.get(kind, ())]
        own |= {"place": hits[0] + 1 if hits else 0, "alarm": alarm}
        found["shortcuts"].append(own | {"sure": bool(hits) and suspects[hits[0]].sure})
        if rise >= USED and 0 < own["place"] <= TOP and "repair" not in found:
            repaired = su.repair(result, [suspects[n].concept for n in hits], random_state=seed)
            found["repair"] = {"kind": kind, "failed": repaired.failed}
            found["repair"]["drawn"] = [pull, study.truth(repaired.model, c)[1]]
            for key in ("pull", "accuracy", "worst group"):
                measures = repaired.before, repaired.after, repaired.control
                found["repair"][key] = [own[key] for own in measures]
    return {"json": np.array(json.dumps(found))}


def wilson(count, of):
    """How many of the runs, with Wilson's 95% interval."""
    bounds = binomtest(count, of).proportion_ci(method="wilson") if of else None
    return {"count": count, "of": of, "interval": bounds and list(bounds)}


def rate(hits):
    return wilson(int(np.sum(hits)), len(hits))


def total(rates):
    return wilson(sum(own["count"] for own in rates), sum(own["of"] for own in rates))


def score(shortcuts):
    """Hits where the model uses the shortcut, and the same flags where it does not."""
    used = [own for own in shortcuts if own["rise"] >= USED]
    unused = [own for own in shortcuts if own["rise"] < USED]

    def flagged(some, but=()):
        alarms = ({*own["alarm"]} - ({"rim"} if own["kind"] in but else set()) for own in some)
        return [
            bool(left) or 0 < own["place"] <= TOP for own, left in zip(some, alarms, strict=True)
        ]

    return {
        "rise": np.mean([own["rise"] for own in shortcuts]),
        "found": rate(flagged(used)),
        "without the rim for backgrounds": rate(flagged(used, BACKGROUNDS)),
        "by alarms for spread-out kinds": rate(
            flagged([own | {"place": 0} if own["kind"] in NO_REGION else own for own in used])
        ),
        "by a suspect": rate([0 < own["place"] <= TOP for own in used]),
        "at any place": rate([bool(own["alarm"]) or own["place"] > 0 for own in used]),
        "by an alarm": rate([bool(own["alarm"]) for own in used]),
        "sure": rate([own["sure"] for own in used if own["place"]]),
        "flagged, though unused": rate(flagged(unused)),
    }


def repairs(runs):
    """Means over the repairs: before, after and for the sham, or for "drawn" the first two."""
    done = [run["repair"] for run in runs if "repair" in run]
    keys = ("pull", "accuracy", "worst group", "drawn") if done else ()
    means = {key: np.mean([own[key] for own in done], axis=0) for key in keys}
    if done:
        means["median left"] = np.median([own["drawn"][1] / own["drawn"][0] for own in done])
    return {"passed": rate([not own["failed"] for own in done]), **means}


def summary(case, runs):
    """One model's seeds. Its flags count everything, true shortcuts included."""
    counts = {key: [run[key] for run in runs] for key in ("suspects", "sure", "unjudged")}
    counts["alarms"] = [len(run["alarms"]) for run in runs]
    counts["other alarms"] = [
        len(run["alarms"]) - sum(len(s["alarm"]) for s in run["shortcuts"]) for run in runs
    ]
    return {
        "commit": VERSION["commit"],
        "seeds": len(runs),
        "accuracy": np.mean([run["accuracy"] for run in runs]),
        "flags": {key: student(values) for key, values in counts.items()},
        "alarms": Counter(alarm for run in runs for alarm in run["alarms"]),
        "shortcuts": {
            first["kind"] + (f", {first['class']}" if case.natural else ""): score(some)
            | {f"{key}s": [own[key] for own in some] for key in ("rise", "place")}
            for some in zip(*(run["shortcuts"] for run in runs), strict=True)
            for first in some[:1]
        },
        "repairs": repairs(runs),
    }


def scorecard(summaries):
    """The models in the order of `CASES`, and the totals of each half."""
    models = {n: summaries[n] | {"half": CASES[n].half} for n in CASES if n in summaries}
    halves = {}
    for half in dict.fromkeys(model["half"] for model in models.values()):
        own = [model for model in models.values() if model["half"] == half]
        if scores := [one for model in own for one in model["shortcuts"].values()]:
            keys = [key for key, value in scores[0].items() if isinstance(value, dict)]
            halves[half] = {key: total([one[key] for one in scores]) for key in keys} | {
                "rise": np.mean([one["rise"] for one in scores]),
                "repairs": {"passed": total([model["repairs"]["passed"] for model in own])},
            }
    return {"halves": halves, "models": models}


def main():
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = options.add_argument
    add("--model", default="resnet18", help="a timm ResNet")
    add("--judge", default=SIGLIP, help="the second opinion; empty for none")
    add("--seeds", type=int, default=10)
    add("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    args = options.parse_args()
    body = su.Network(args.model, "layer4")
    warnings.filterwarnings("ignore", "Asked for")  # some classes are small
    body.model.to(memory_format=torch.channels_last)  # faster on a CPU
    judge = Remembering(args.judge) if args.judge else None
    data = (
        "Caltech-101, Imagenette, Imagewoof, CelebA, ants and bees, and three more classes; "
        f"{args.model} with a new last layer; {args.seeds} seeds a model; "
        f"second opinion: {Path(args.judge).name or 'none'}"
    )
    path = destination("shortcuts")
    models = so_far(path, data).get("models", {})
    keys = [
        key for key in ("model", "judge", "seeds") if vars(args)[key] != options.get_default(key)
    ]
    given = [f"--{key}={vars(args)[key]}" for key in keys]
    for name in args.cases:
        runs = []
        for seed in range(args.seeds):
            compute = functools.partial(run, CASES[name], body, judge, seed)
            found = part("audit", (body, args.judge, name, seed), compute)["json"]
            runs.append(json.loads(str(found)))
            print(f"{name}, seed {seed}: {found}", flush=True)
        models[name] = summary(CASES[name], runs)
        record("shortcuts", scorecard(models), data, digits=3, folder=path.parent, options=given)


if __name__ == "__main__":
    main()
