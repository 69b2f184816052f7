"""The part benchmark's rules: which pictures a method sees, and how its maps are scored."""

from functools import cached_property, partial

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

import ssccd_utils as su
from benchmarks.shared import face_parts
from benchmarks.shared.intervals import student_within
from benchmarks.shared.records import require
from benchmarks.shared.resume import part
from ssccd_utils._core.cache import fingerprint
from ssccd_utils.discovery import upsample
from ssccd_utils.evaluation import average_precision, localization, margin

DOMAINS = ("cars", "people", "streets")
NETWORKS = {
    "ResNet50": ("resnet50", "layer3"),
    "DINOv2": ("facebook/dinov2-small", "encoder.layer.11"),
}
SCORINGS = ("own", "margin", "centred")
N_TRAIN, N_TEST = 128, 72
CHOOSE_AT, SCORE_AT = 28, 56  # pixels a side


class Domain:
    """One domain's pictures, cropped at random, with the masks of their parts.

    Cars and people come from the "final" pool, and each seed deals them afresh, as it does the
    faces. The streets are video frames, so their test pictures are always of another sequence.
    """

    def __init__(self, name):
        self.name, draw = name, face_parts.sample
        pool, n_train = (None, N_TRAIN * 3 // 2) if name == "streets" else ("final", N_TRAIN)
        if name != "faces":
            data = require(getattr(su.data, name)(), f"the {name}")
            draw = partial(data.sample, pool=pool, parts=data.all_parts, random_crop=True)
        samples = [draw(n_train, "train"), draw(N_TEST, "test")]
        self.images = np.concatenate([sample.images for sample in samples])
        self.parts, self.n_test = list(samples[0].masks), len(samples[1])
        self._masks = [np.concatenate([s.masks[p] for s in samples]) for p in self.parts]
        self.small, self.large = (self.cover(side) >= 0.5 for side in (CHOOSE_AT, SCORE_AT))
        self.key = fingerprint(self.images, self.large)

    def cover(self, side):
        """The share of each cell of a grid that each part covers, (N, side, side, parts)."""
        step = self.images.shape[-1] // side
        cells = [mask.reshape(-1, side, step, side, step) for mask in self._masks]
        return np.stack([c.mean(axis=(2, 4), dtype=np.float32) for c in cells], axis=-1)

    def split(self, seed):
        """The indices of the discovery pictures and of the test pictures."""
        rng, rows = np.random.default_rng([1, seed]), np.arange(len(self.images))
        rng.shuffle(rows[: -self.n_test] if self.name == "streets" else rows)
        return rows[: -self.n_test][:N_TRAIN], rows[-self.n_test :]

    def precision(self, maps, test):
        """Each part's average precision, from one map a part on the test pictures."""
        pixels = upsample(maps, SCORE_AT)
        masks = self.large[test]
        return [average_precision(pixels[..., i], masks[..., i]) for i in range(len(self.parts))]


class Trial:
    """One domain as one network sees it."""

    def __init__(self, domain, network):
        self.domain, self.network = domain, network
        self.key = fingerprint(network.identity(), domain.key)

    @cached_property
    def features(self):
        return self.network.features(self.domain.images, cache=True)  # several scripts share them

    @cached_property
    def units(self):
        shape = self.features.shape
        return normalize(self.features.reshape(-1, shape[-1])).reshape(shape)

    def run(self, make, counts, seed):
        """Score `make(k, random_state=seed)` for each k: {"k": precisions, "k scoring": index}."""
        methods = [make(k, random_state=seed) for k in counts]

        def compute():
            train, test = self.domain.split(seed)
            results, fitted = {}, None
            for k, method in zip(counts, methods, strict=True):
                shared = isinstance(fitted, su.SSCCD)  # one self-representation serves every k
                fitted = fitted.recluster(k) if shared else method.fit(self.features[train])
                scores = su.ConceptMaps(fitted, self.domain.images, self.features).scores
                if scores.shape[-1] > k:
                    raise ValueError(f"{method} gave {scores.shape[-1]} maps; it may give {k}.")
                scorings = SCORINGS[:1] if getattr(method, "is_control", False) else SCORINGS
                results[f"{k}"], results[f"{k} scoring"] = self.judge(scores, train, test, scorings)
            return results

        return part("parts", (self.key, methods, seed), compute)

    def judge(self, scores, train, test, scorings=SCORINGS):
        """Choose a scoring and each part's concept on `train`, and score them on `test`."""
        masks = {name: self.domain.small[train, ..., i] for i, name in enumerate(self.domain.parts)}
        options = []
        for scoring in scorings:
            maps = self.rescore(scores, train, scoring)
            found = localization(maps[train], masks, maps[train], masks, CHOOSE_AT).values()
            chosen = maps[test][..., [match.concept for match in found]]
            options.append((np.mean([match.precision for match in found]), chosen))
        best = int(np.argmax([fit for fit, _ in options]))
        return self.domain.precision(options[best][1], test), best

    def rescore(self, scores, train, scoring):
        """A method's own scores, their margins, or the cosine that the default method uses.

        That is the cosine, about the mean unit vector, with the mean of the cells a concept wins.
        """
        if scoring != "centred":
            return scores if scoring == "own" else margin(scores)
        k, units = scores.shape[-1], self.units.reshape(-1, self.units.shape[-1])
        wins = np.zeros(scores.shape, units.dtype)
        wins[train] = np.eye(k)[scores[train].argmax(axis=-1)]
        wins = wins.reshape(-1, k)
        sums, counts = wins.T @ units, wins.sum(axis=0)
        mean = sums.sum(axis=0) / counts.sum()
        directions = normalize(sums - counts[:, None] * mean)
        lengths = np.sqrt(np.maximum(1 - 2 * units @ mean + mean @ mean, 1e-12))
        return ((units @ directions.T - directions @ mean) / lengths[:, None]).reshape(scores.shape)

    def supervised(self, seed):
        """The ceiling: a ridge regression that is shown the discovery pictures' masks."""

        def compute():
            train, test = self.domain.split(seed)
            _, side, _, width = self.units.shape
            cover = self.domain.cover(side)[train].reshape(-1, len(self.domain.parts))
            probe = Ridge(1.0, copy_X=False).fit(self.units[train].reshape(-1, width), cover)
            return {"ap": self.domain.precision(self.units[test] @ probe.coef_.T, test)}

        return part("parts-supervised", (self.key, seed), compute)["ap"]

    def position(self, seed):
        """The control that never sees a test picture: each part's mean mask on the others."""
        train, test = self.domain.split(seed)
        usual = self.domain.small[train].mean(axis=0)
        return self.domain.precision(np.repeat(usual[None], len(test), axis=0), test)


def lead(first, second):
    """By how much one method's mean precision exceeds another's: mean, low, high (95%).

    Each is {domain: (seeds, parts)}, and they are paired on the seeds that both have. The domains
    are fixed, so the interval is Student's, from the spread over seeds within each domain.
    """
    n = min(len(runs) for method in (first, second) for runs in method.values())
    gaps = np.array([np.subtract(first[d][:n], second[d][:n]).mean(axis=1) for d in first])
    return student_within(gaps) if n > 1 else (gaps.mean(), None, None)
