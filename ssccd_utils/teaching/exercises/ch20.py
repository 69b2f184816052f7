"""Checks for chapter 20, concepts in text."""

import numpy as np

from ..checks import Answer, compare


def word_vectors(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    for lengths in ([6, 3, 4], [4, 7]):
        hidden = rng.normal(size=(len(lengths), max(lengths), 2))
        mask = (np.arange(max(lengths)) < np.c_[lengths]).astype(int)
        rows = [row[:length] for row, length in zip(hidden, lengths, strict=True)]
        inner = hidden[:, 1:-1]
        mistakes = {
            "[CLS] and [SEP] are real tokens to the mask; drop them too.": np.vstack(rows),
            "[SEP] is still there.": np.vstack([row[1:] for row in rows]),
            "[CLS] is still there.": np.vstack([row[:-1] for row in rows]),
            "Only the longest sentence has [SEP] in the last column.": inner[mask[:, 1:-1] == 1],
            "The padding is still there.": inner.reshape(-1, 2),
        }
        compare(answer(hidden, mask), np.vstack([row[1:-1] for row in rows]), mistakes)


def tangent_strength(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    for logit, count in [(-3.0, 6), (1.5, 5)]:
        gradient, v = rng.normal(size=(count, 3)), np.array([2.0, -1, 2]) / 3
        slopes = gradient @ v
        strength = -logit / slopes[1:-1].sum()
        mistakes = {
            "The push must cancel the logit: check the sign.": -strength,
            "[CLS] and [SEP] are not pushed; leave out their rows.": -logit / slopes.sum(),
            "Every word is pushed by α, so add their slopes up.": strength * (count - 2),
        }
        compare(answer(logit, gradient, v), strength, mistakes)


def ring_share(answer: Answer) -> None:
    rng = np.random.default_rng(0)
    for n in (12, 7):
        M = rng.normal(size=(n, 5)) + 2
        power = (np.abs(np.fft.fft(M, axis=0)) ** 2).sum(axis=1)
        share = 2 * power[1] / power[1:].sum()
        spectrum = np.linalg.svd(M - M.mean(axis=0), compute_uv=False) ** 2
        best_plane = spectrum[:2].sum() / spectrum.sum()
        mistakes = {
            "Measure the variance about the mean row.": 2 * power[1] / power.sum(),
            "The cosines and the sines have squared length n/2, not n.": share / 2,
            "Scale the cosines and the sines to unit length.": share * n / 2,
            "That is PCA's best plane, which ignores the order.": best_plane,
            "That is the share that the ring leaves unexplained.": 1 - share,
        }
        compare(answer(M), share, mistakes)
