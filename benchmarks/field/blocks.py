"""How many dimensions has a concept? A TopK autoencoder against blocks of rising size, on DINOv2.

Every dictionary has the same number of atoms and of active coefficients. Pictures, seeds and the
scoring of maps are the part benchmark's, so the precisions pair with those that parts.py records.

From a random start, blocks get stuck even where the vectors are sums of planted blocks. So each
size starts from the trained size before it, and the random start is a control.
"""

import argparse
import copy
from collections import defaultdict
from functools import partial
from itertools import combinations, product

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

import ssccd_utils as su
from benchmarks.field._sparse_codes import BATCH, Blocks, TopK, dot, largest, train
from benchmarks.shared.part_rules import DOMAINS, N_TEST, N_TRAIN, NETWORKS, Domain, Trial
from benchmarks.shared.records import record
from benchmarks.shared.resume import part

ATOMS, ACTIVE, SIZES = 768, 16, (1, 2, 4, 8, 16)
STEPS, MORE_STEPS = 1000, 2000  # the cars' first seed is also trained on, for MORE_STEPS
N_MAPS, SHORTLIST = 10, 5
HASTY_RATE = 1e-2
PLANTED_SIZES, PLANTED_WIDTH, N_PLANTED = (2, 4), 384, 40_000
STUCK = "planted, random start"


def fit(X, name, seed, steps, units=None, rate=None):
    """Train "TopK" or blocks of size `name` from a random start. Of `units`, one is active."""
    torch.manual_seed(seed)
    d = 1 if name == "TopK" else name
    m, k = (units, 1) if units else (ATOMS // d, ACTIVE // d)
    model = TopK(X.shape[1], m, k) if name == "TopK" else Blocks(X.shape[1], m, k, d)
    return train(model, X, steps, rate)


def grown(X, seed):
    """Each of SIZES with its trained blocks, which start as pairs of the size before."""
    model = fit(X, 1, seed, STEPS)
    yield 1, model
    for size in SIZES[1:]:
        torch.manual_seed(seed + size)
        model = train(model.doubled(X), X, STEPS)
        yield size, model


def cells(trial, seed):
    """All unit vectors (N, H, W, F), centred and scaled by the discovery pictures' own."""
    units, (seen, _) = torch.from_numpy(trial.units), trial.domain.split(seed)
    centred = units - units[seen].mean(dim=(0, 1, 2))
    return centred / centred[seen].square().sum(-1).mean().sqrt()


def gaussian_twin(X, count, seed):
    """Vectors with the covariance of X, and no other structure."""
    variances, axes = torch.linalg.eigh(X.T @ X / len(X))
    noise = torch.randn(count, X.shape[1], generator=torch.Generator().manual_seed(seed))
    return noise @ (axes * variances.clamp(min=0).sqrt()).T


def refitted_error(model, X, chosen):
    """The error once the coefficients of the atoms that the encoder chose are the best ones."""
    atoms = model.atoms.flatten(0, 1)
    gram = (atoms @ atoms.T)[chosen[:, :, None], chosen[:, None]]
    products = dot(X, atoms).gather(1, chosen)
    best = torch.linalg.solve(gram + 1e-5 * torch.eye(chosen.shape[1]), products)
    return 1 - (best * products).sum() / X.square().sum()


def survey(model, X, held_out):
    """The error, the use of each unit, and how many dimensions its codes fill."""
    old, new = model.encode(X), model.encode(held_out)
    errors = [
        (A - model.rebuild(*code)).square().sum() / A.square().sum()
        for A, code in ((X, old), (held_out, new))
    ]
    codes = model.dense(*old)
    energy = codes.square().sum(1)
    counts = (energy > 0).sum(0)
    found = {"training error": errors[0], "error": errors[1], "dead": (counts == 0).float().mean()}
    found["refitted error"] = refitted_error(model, held_out, new[1])
    found["active"] = (new[0] != 0).sum(1).float().mean()
    ranks = defaultdict(list)
    for unit in range(len(counts)) if len(model.atoms) > 1 else ():
        if counts[unit] > 1:
            u = codes[energy[:, unit] > 0, :, unit].double()
            for prefix, rows in (("", u), ("centred ", u - u.mean(0))):
                spread = torch.linalg.eigvalsh(rows.T @ rows).clamp(min=1e-30)
                ranks[f"{prefix}stable rank"].append(spread.sum() / spread[-1])
                ranks[f"{prefix}participation"].append(spread.sum() ** 2 / spread.square().sum())
    for name, values in ranks.items():  # a unit counts as often as it is used
        found[name] = np.average(values, weights=counts[counts > 1])
    return {name: float(value) for name, value in found.items()}, energy.sum(0)


def best_of_all(trial, maps, cover, seen, test):
    """Precision when the masks choose among all maps, from a shortlist by correlation."""
    flat = maps[seen].reshape(len(cover), -1)
    fits = (cover - cover.mean(0)).T @ flat / (flat.std(0) + 1e-12)
    shortlist = np.unique(np.argsort(fits)[:, -SHORTLIST:])
    return trial.judge(maps[..., shortlist], seen, test, ("own",))[0]


def measure(trial, grid, cover, model, name, seed):
    seen, test = trial.domain.split(seed)
    X, held_out = grid[seen].flatten(0, 2), grid[test].flatten(0, 2)

    def maps_of(model):
        return model.scores(grid.flatten(0, 2)).view(*grid.shape[:3], -1).numpy()

    found, energy = survey(model, X, held_out)
    maps, small = maps_of(model), maps_of(fit(X, name, seed, STEPS // 2, units=N_MAPS))
    strongest = maps[..., energy.argsort(descending=True)[:N_MAPS].numpy()]
    drawn = X[np.random.default_rng(seed).choice(len(X), maps.shape[-1], replace=False)]
    lucky = dot(grid.flatten(0, 2), drawn).view(maps.shape).numpy()
    precision = {
        "ten strongest": trial.judge(strongest, seen, test)[0],
        "ten trained": trial.judge(small, seen, test)[0],
        "ten trained, own scores": trial.judge(small, seen, test, ("own",))[0],
        "all": best_of_all(trial, maps, cover, seen, test),
        "as many cells": best_of_all(trial, lucky, cover, seen, test),
    }
    d, live = len(model.atoms), energy > 0
    chance = gaussian_twin(X, int(live.sum()) * d, seed).view(-1, d, X.shape[1])
    return {
        **{f"measures/{key}": value for key, value in found.items()},
        **{f"precision/{key}": value for key, value in precision.items()},
        "bases": model.atoms[:, live].permute(1, 2, 0).numpy(),
        "random bases": torch.linalg.qr(chance.mT).Q.numpy(),
    }


def labelled(name, group, found):
    return {f"{name}/{group}/{what}": value for what, value in found.items()}


def sweep(trial, seed):
    """One seed's dictionaries, and its controls, as {"dictionary/group/measure": value}."""
    grid, (seen, test) = cells(trial, seed), trial.domain.split(seed)
    X, held_out = grid[seen].flatten(0, 2), grid[test].flatten(0, 2)
    cover = trial.domain.cover(grid.shape[1])[seen].reshape(len(X), -1)
    found, first_domain = {}, trial.domain.name == DOMAINS[0]
    for name, model in [("TopK", fit(X, "TopK", seed, STEPS)), *grown(X, seed)]:
        measured = measure(trial, grid, cover, model, name, seed)
        found |= {f"{name}/{label}": value for label, value in measured.items()}
        controls = {}
        if first_domain and name == "TopK":
            controls["hasty"] = fit(X, name, seed, STEPS, rate=HASTY_RATE)
        if first_domain and seed == 0:
            controls["longer"] = train(copy.deepcopy(model), X, MORE_STEPS)
            if name in SIZES[1:]:
                controls["random start"] = fit(X, name, seed, STEPS)
        for kind, control in controls.items():
            found |= labelled(name, kind, survey(control, X, held_out)[0])
        errors = (f"{key} {value:.3f}" for key, value in found.items() if key.endswith("/error"))
        print(trial.domain.name, seed, *(e for e in errors if e.startswith(f"{name}/")), flush=True)
    return found


def twin_sweep(trial):
    """The sweep where there are no concepts, on a Gaussian twin of the first seed's vectors."""
    grid = cells(trial, 0)
    X, held_out = (grid[rows].flatten(0, 2) for rows in trial.domain.split(0))
    X, held_out = gaussian_twin(X, len(X) + len(held_out), 0).split([len(X), len(held_out)])
    found = {}
    for size, model in grown(X, 0):
        found |= labelled(size, "gaussian", survey(model, X, held_out)[0])
    return found


def planted(width, true_size, seed):
    """The sweep where the answer is known: sums of random blocks, with two thirds of the atoms."""
    torch.manual_seed(100 + seed)
    m, count = ATOMS * 2 // 3 // true_size, N_PLANTED
    truth = Blocks(width, m, ACTIVE // true_size, true_size)
    units = largest(torch.rand(count, m), truth.k)
    vectors = truth.rebuild(torch.randn(count, ACTIVE) / ACTIVE**0.5, truth.atoms_of(units))
    X, held_out = vectors.tensor_split([count * 4 // 5])
    models = [(size, "planted", model) for size, model in grown(X, seed)]
    found = {}
    for size, group, model in [*models, (true_size, STUCK, fit(X, true_size, seed, STEPS))]:
        measures = survey(model, X, held_out)[0]
        if size == true_size:
            pair = (dictionary.atoms.permute(1, 2, 0).numpy() for dictionary in (model, truth))
            measures["recovered"] = np.mean(overlaps(*pair) > 0.9)
        found |= labelled(size, group, measures)
        print("planted", true_size, seed, f"{size}/{group} {measures['error']:.3f}", flush=True)
    return found


def overlaps(first, second):
    """`su.evaluation.match_concepts` for two stacks (m, F, d) of bases, in one product."""
    products = np.tensordot(first, second, (1, 1))
    table = np.sqrt(np.square(products).sum(axis=(1, 3)) / first.shape[2])
    return table[linear_sum_assignment(table, maximize=True)]


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--domains", nargs="*", choices=DOMAINS)
    options.add_argument("--planted", nargs="*", type=int, choices=SIZES, help="the true sizes")
    options.add_argument("--seeds", type=int, default=10, help="at least 2, for the stability")
    args = options.parse_args()
    domains = DOMAINS if args.domains is None else args.domains
    planted_sizes = PLANTED_SIZES if args.planted is None else args.planted
    if args.seeds < 2:
        options.error(f"--seeds must be at least 2, got {args.seeds}")
    table = defaultdict(lambda: defaultdict(lambda: defaultdict(lambda: defaultdict(list))))
    network, pictures = su.Network(*NETWORKS["DINOv2"]), {}
    settings = ATOMS, ACTIVE, SIZES, STEPS, MORE_STEPS

    def enter(found, column):
        for label, value in found.items():
            if label.count("/") == 2:
                name, group, what = label.split("/")
                table[group][what][name][column].append(value)

    for domain in map(Domain, domains):
        trial, pictures[domain.name] = Trial(domain, network), domain.key
        runs = [
            part("blocks", (trial.key, settings, seed), partial(sweep, trial, seed))
            for seed in range(args.seeds)
        ]
        twin = part("blocks-twin", (trial.key, settings), partial(twin_sweep, trial))
        for found in (*runs, twin):
            enter(found, domain.name)
        for name, pair in product(("TopK", *SIZES), combinations(runs, 2)):
            matched = overlaps(*(run[f"{name}/bases"] for run in pair))
            chance = overlaps(*(run[f"{name}/random bases"] for run in pair))
            rows = {"overlap": matched, "above 0.9": matched > 0.9, "random overlap": chance}
            enter(labelled(name, "measures", {k: v.mean() for k, v in rows.items()}), domain.name)
    for true_size, seed in product(planted_sizes, range(args.seeds)):
        task = PLANTED_WIDTH, true_size, seed
        found = part("blocks-planted", (settings, N_PLANTED, task), partial(planted, *task))
        enter(found, true_size)
    results = {"atoms": ATOMS, "active": ACTIVE, "steps": STEPS, "more steps": MORE_STEPS}
    data = (
        f"{', '.join(domains)}, cropped at random; DINOv2; {N_TRAIN} discovery and up to "
        f"{N_TEST} test pictures; {ATOMS} atoms and {ACTIVE} active coefficients; {STEPS} steps "
        f"of {BATCH} cells; {args.seeds} seeds"
    )
    record("blocks", {**results, "pictures": pictures, **table}, data=data, digits=3)


if __name__ == "__main__":
    main()
