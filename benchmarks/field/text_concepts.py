"""Chapter 20's experiments on DistilBERT and SST-2, repeated with separate sentences for each seed.

The default method finds six concepts in the words' vectors after block 3. On held-out sentences of
any length we measure how far each score's order falls short of the best insertion area, how often
steering turns the verdict, and how well the word "the" gives the label away after each block.
"""

import argparse
import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention as attend

import ssccd_utils as su
from benchmarks.shared.intervals import student
from benchmarks.shared.records import record, require
from benchmarks.shared.resume import part
from ssccd_utils._core.validation import Array

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
CUT, K, N_DISCOVERY, N_THE = 3, 6, 128, 40
STRENGTHS = (4.0, 8.0, 12.0)
ORDERS = ("Shapley", "RISE", "Occlusion", "Gradient×Input", "size alone", "random order")
PUSHES = ("opposite concept", "another concept", "token difference", "random")
Rows = list[tuple[str, int]]  # sentences with their labels


class Reader:
    """A DistilBERT classifier, cut after block CUT."""

    def __init__(self, name: str) -> None:
        import transformers

        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.model = transformers.AutoModelForSequenceClassification.from_pretrained(name)
        self.model.eval().requires_grad_(False)

    def read(self, text: str) -> tuple[list[str], Tensor, float]:
        """The T tokens, their vectors (blocks + 1, T, F), and the logit of praise."""
        ids = self.tokenizer(text, return_tensors="pt", truncation=True)["input_ids"]
        output = self.model(ids, output_hidden_states=True)
        logit = (output.logits[0, 1] - output.logits[0, 0]).item()
        return self.tokenizer.convert_ids_to_tokens(ids[0]), torch.cat(output.hidden_states), logit

    def rest(self, h: Tensor) -> Tensor:
        """From vectors (B, T, F) at the cut to logits (B,). The last block computes only [CLS]."""
        blocks = self.model.distilbert.transformer.layer
        for block in blocks[CUT:]:
            x, at = h[:, :1] if block is blocks[-1] else h, block.attention
            parts = at.q_lin(x), at.k_lin(h), at.v_lin(h)
            means = attend(*(p.unflatten(2, (at.n_heads, -1)).transpose(1, 2) for p in parts))
            x = block.sa_layer_norm(x + at.out_lin(means.transpose(1, 2).flatten(2)))
            h = block.output_layer_norm(x + block.ffn(x))
        logits: Tensor = self.model.classifier(self.model.pre_classifier(h[:, 0]).relu())
        return logits[:, 1] - logits[:, 0]


def coefficients(A: Tensor, V: Tensor, mean: Tensor) -> Tensor:
    """Each token's largest projection, if it is positive."""
    P = (A - mean) @ V
    return P.relu() * (P.amax(1, keepdim=True) == P)


def judge_scores(rest: Callable[[Tensor], Tensor], A: Tensor, U: Tensor, V: Tensor) -> Array:
    """Two rows: the shortfall of each of ORDERS, and the concepts' Shapley values."""
    ones = torch.ones(1, K)

    def head(m: Tensor) -> Tensor:
        return rest(A - (U * (1 - m[:, None])) @ V.T)

    outputs = head(torch.tensor(list(itertools.product([0.0, 1.0], repeat=K))))
    sign, bits = outputs[-1].sign(), 2.0 ** torch.arange(K).flip(0)

    def table(m: Tensor) -> Tensor:
        return sign * outputs[(m @ bits).long()]

    phi = [su.attribute(table, ones, method) for method in ("shapley", "rise", "occlusion")]
    phi += [sign.item() * su.attribute(head, ones, "gradient_input"), U.sum(0).numpy(), np.zeros(K)]
    areas = su.insertion_auc(table, ones.expand(len(phi), K), np.vstack(phi), ties="average")
    return np.vstack([su.best_insertion_auc(table, ones) - areas, phi[0]])


def turns(rest: Callable[[Tensor], Tensor], A: Tensor, logit: float, pushes: list[Tensor]) -> Array:
    """Whether each push turns the verdict at each strength. All but the first get both signs."""
    words, strengths, turned = torch.ones(len(A), 1), torch.tensor(STRENGTHS), []
    words[[0, -1]] = 0
    for i, v in enumerate(pushes):
        alphas = torch.cat([strengths, -strengths]) if i else strengths
        after = rest(A + alphas[:, None, None] * words * v / v.norm())
        turned.append((after * logit < 0).reshape(-1, len(STRENGTHS)).any(0))
    return torch.stack(turned).numpy()


def study(
    reader: Reader, seed: int, train: Rows, scored: Rows, with_the: Rows
) -> dict[str, ArrayLike]:
    """One seed's findings."""
    rng, seen = np.random.default_rng(seed), [reader.read(text) for text, _ in train]
    pieces = np.concatenate([tokens[1:-1] for tokens, _, _ in seen])
    vectors = torch.cat([states[:, 1:-1] for _, states, _ in seen], dim=1)
    praised = np.repeat([label == 1 for _, label in train], [len(t) - 2 for t, _, _ in seen])
    concepts = su.default_method(K, seed).fit(vectors[CUT])
    V, mean = torch.tensor(concepts.components_.T).float(), vectors[CUT].mean(0)
    U_all = coefficients(vectors[CUT], V, mean).numpy()
    leaning = U_all[praised].sum(0) / U_all.sum(0)
    criticism, *others, praise = order = np.argsort(leaning)
    continues = np.char.startswith(pieces, "##")
    whole = ~continues & ~np.roll(continues, -1)
    words = [list(dict.fromkeys(pieces[whole][np.argsort(-u[whole])]))[:4] for u in U_all.T]

    judged, turned, sizes = [], [], []
    for text, _ in scored:
        _, states, logit = reader.read(text)
        A, U = states[CUT], coefficients(states[CUT], V, mean)
        U[[0, -1]] = 0
        judged.append(judge_scores(reader.rest, A, U, V))
        sizes.append(U.sum(0).numpy())
        first, second = vectors[CUT, rng.choice(len(pieces), 2, replace=False)]
        pushes = [V[:, criticism if logit > 0 else praise], V[:, rng.choice(others)]]
        pushes += [first - second, torch.tensor(rng.normal(size=len(V))).float()]
        turned.append(turns(reader.rest, A, logit, pushes))

    plus, minus, right = vectors[:, praised].mean(1), vectors[:, ~praised].mean(1), []
    for text, label in with_the:
        tokens, states, _ = reader.read(text)
        tone = ((states[:, tokens.index("the")] - (plus + minus) / 2) * (plus - minus)).sum(-1)
        right.append((tone.numpy() > 0) == label)

    shortfall, shapley = np.stack(judged, axis=1)
    held = np.array([np.abs(shapley).sum(0), np.sum(sizes, axis=0)])
    return {
        "words": np.array([" ".join(words[i]) for i in order]),
        "leaning": leaning[order],
        "shares": held[:, [criticism, praise]].sum(1) / held.sum(1),
        "shortfall": shortfall.mean(0),
        "turned": np.mean(turned, axis=0),
        "the": np.mean(right, axis=0),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, choices=range(2, 11))
    parser.add_argument("--sentences", type=int, default=20, choices=range(1, 81), metavar="N")
    options = parser.parse_args()
    reviews, reader = require(su.data.reviews(), "SST-2"), Reader(MODEL)
    train, test = (
        list(zip(drawn.texts, drawn.labels.tolist(), strict=True))
        for drawn in (reviews.sample(size, split) for split, size in reviews.sizes.items())
    )
    with_the = [row for row in test if "the" in row[0].split()]
    weights, runs = reader.model.state_dict(), []
    for seed in range(options.seeds):
        dealt = (train, N_DISCOVERY), (test, options.sentences), (with_the, N_THE)
        sets = [rows[seed * n :][:n] for rows, n in dealt]
        runs.append(part("text", (weights, seed, sets), partial(study, reader, seed, *sets)))
        print("seed", seed, {name: value.tolist() for name, value in runs[-1].items()}, flush=True)

    found = {name: np.array([run[name] for run in runs]) for name in runs[0]}
    shortfall, turned = found["shortfall"], found["turned"]
    results = {
        "words": found["words"],
        "leaning": found["leaning"],
        "praise and criticism": dict(
            zip(("Shapley", "size"), student(found["shares"]).clip(0, 1), strict=True)
        ),
        "shortfall": dict(zip(ORDERS, student(shortfall).clip(0), strict=True)),
        "lead over size": dict(
            zip(ORDERS[:4], student(shortfall[:, [4]] - shortfall[:, :4]), strict=True)
        ),
        "strengths": STRENGTHS,
        "turned": dict(zip(PUSHES, student(turned).clip(0, 1), strict=True)),
        "lead over": dict(
            zip(PUSHES[1:], student(turned[:, :1] - turned[:, 1:]).clip(-1, 1), strict=True)
        ),
        "the": student(found["the"]).clip(0, 1),
    }
    data = (
        f"DistilBERT after block {CUT} on SST-2; {options.seeds} seeds, each with its own "
        f"{N_DISCOVERY} sentences for discovery, {options.sentences} held out for scores and "
        f"steering, and {N_THE} for the word 'the'"
    )
    record("text_concepts", results, data)


if __name__ == "__main__":
    main()
