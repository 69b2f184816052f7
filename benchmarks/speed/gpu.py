"""On a CUDA GPU: `explain` against the CPU's result, and each chapter's memory at the full scale.

The record grows chapter by chapter, and leaves out those that fail.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor, as_completed
from unittest.mock import patch

import numpy as np
import torch

import ssccd_utils as su
from benchmarks.shared.records import record, require
from benchmarks.speed._measure import timed
from tests.chapters.run_chapters import CHAPTERS, ChapterError, run


def audit(sample, device, tf32=False):
    """What `explain` gives with no second opinion, and the seconds that it and its tests take."""
    options = {"labels": sample.labels, "second_opinion": None, "verbose": False}
    torch.backends.cudnn.allow_tf32 = tf32
    with patch.dict(os.environ, SSCCD_DEVICE=device):
        network = su.Network("resnet50")
        first, result = timed(lambda: su.explain(network, sample.images, **options))
        return result, {"explain": first, "tests": timed(lambda: result.evidence)[0]}


def likeness(masks, others):
    """For each concept in `masks` (..., K), its largest intersection over union with another's."""
    a, b = (np.reshape(own, (-1, own.shape[-1])).astype(float) for own in (masks, others))
    shared = a.T @ b
    return np.max(shared / (a.sum(axis=0)[:, None] + b.sum(axis=0) - shared).clip(1), axis=1)


def against_the_cpu(count):
    dogs = require(su.data.dogs(), "Imagewoof")
    sample = dogs.sample(dogs.classes[:5], count)
    audit(sample, "cuda")  # loads CUDA's libraries
    cpu, seconds = audit(sample, "cpu")
    found = {"CPU": seconds}
    for name, tf32 in {"GPU, float32": False, "GPU, TF32": True}.items():
        result, seconds = audit(sample, "cuda", tf32)
        found[name] = seconds | {
            "logits": np.abs(result.logits - cpu.logits).max(),
            "overlaps": likeness(cpu.masks, result.masks),
            "same suspects": result.suspects == cpu.suspects,
        }
    return found


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("chapters", nargs="*", default=list(CHAPTERS), help="such as 06 07")
    options.add_argument("--jobs", type=int, default=1, help="chapters that run at once")
    options.add_argument("--pictures", type=int, default=150)
    args = options.parse_args()
    results = {"explain": against_the_cpu(args.pictures), "full": {}}
    data = f"{args.pictures} pictures of Imagewoof, and the chapters; torch {torch.__version__}"
    record("gpu", results, data, digits=3)
    threads = {"OMP_NUM_THREADS": str(max(1, os.cpu_count() // args.jobs))}
    with patch.dict(os.environ, threads), ThreadPoolExecutor(args.jobs) as pool:
        jobs = {pool.submit(run, CHAPTERS[n], gpu="cuda", full=1): n for n in args.chapters}
        for job in as_completed(jobs):
            try:
                found = job.result()
            except ChapterError as error:
                print(f"Chapter {jobs[job]} failed.\n{error}", flush=True)
                continue
            results["full"][jobs[job]] = {"host": found["process"], **found.get("card", {})}
            record("gpu", results, data, digits=3)


if __name__ == "__main__":
    main()
