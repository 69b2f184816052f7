"""A control for the scorecard's truth: does a drawn shortcut help its class, or only hide another?

    python -m benchmarks.beyond.shortcut_control    # about ten minutes on one core

Whatever is drawn into a picture hides some of its object. Its own class falls, and so the score of
every other class rises. Here the rise is measured against the bystanders alone: the classes that
are neither the shortcut's nor the picture's. Two classes leave no bystander, and keep their rise.
The audits of the record `shortcuts` are then scored again, with the same half a logit.
"""

import argparse
import warnings

import numpy as np
import torch

import ssccd_utils as su
from benchmarks.beyond._cases import CASES
from benchmarks.beyond.shortcuts import Study, summary
from benchmarks.shared.records import record


def over_bystanders(changes, labels, c):
    """The mean rise of logit c over the bystanders', from the logits' changes (N, C)."""
    classes = np.arange(changes.shape[1])
    rivals = (classes != c) & ((classes != labels[:, None]) | (len(classes) == 2))
    return float(np.mean(changes[:, c] - changes.mean(axis=1, where=rivals)))


@torch.no_grad()
def rescored(run, body):
    """A recorded run, with the rises over the bystanders."""
    study, shortcuts = Study(CASES[run["case"]], body, run["seed"]), []
    labels = study.labels(study.fresh)
    for c, own in enumerate(run["shortcuts"]):
        if not np.isclose(study.truth(study.model, c)[0], own["rise"], atol=0.05):
            raise ValueError(f"The record has another model for {run['case']}, seed {run['seed']}.")
        drawn, others = (
            study.model.fc(torch.tensor(study.pool(x[c]))) for x in (study.drawn, study.others)
        )
        rise = over_bystanders((drawn - others).numpy(), labels[labels != c], c)
        shortcuts.append(own | {"rise": rise})
    return run | {"shortcuts": shortcuts}


def main():
    options = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    options.add_argument("--model", default="resnet18", help="that of the record")
    body = su.Network(options.parse_args().model, "layer4")
    recorded = su.teaching.recorded("shortcuts")
    body.model.to(memory_format=torch.channels_last)
    warnings.filterwarnings("ignore", "Asked for")  # some classes are small
    runs = [rescored(run, body) for run in recorded.results["runs"] if run["shortcuts"]]
    found = summary(runs)
    for half in found["halves"].values():
        del half["repairs"]
    results = {
        "halves": found["halves"],
        "models": {name: own["shortcuts"] for name, own in found["models"].items()},
    }
    record("shortcut_control", results, data=recorded.data, digits=3)


if __name__ == "__main__":
    main()
