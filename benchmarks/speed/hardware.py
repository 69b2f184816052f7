"""What each chapter would ask of a GPU and of memory, measured under a simulated GPU.

Each chapter runs once at the quick scale, for the share of its CPU time that moves to the device,
and twice at the full scale on few pictures, for an estimate of its peaks at the true size. Chapters
and scales that are left out keep their recorded results, each with its commit.
"""

import argparse
import subprocess
import sys

import ssccd_utils as su
from benchmarks.shared.records import VERSION, destination, record, so_far
from tests.chapters.run_chapters import CHAPTERS, full_peaks, peaks, run, summary

VERSIONS = "import sys, torch; print(f'Python {sys.version.split()[0]}, torch {torch.__version__}')"


def quick(path, python):
    results = run(path, python, measure=True)
    print(f"{path.stem} {summary(results)}\n{results['stderr']}".rstrip(), flush=True)
    found = peaks(results)
    return {
        "seconds": results["seconds"],
        "host": found["host"] + results["libraries"],
        "device": found["device"],
    }


def full(path, python):
    estimate = full_peaks(path, python)
    print(f"{path.stem} at the full scale: {estimate}", flush=True)
    return estimate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chapters", nargs="*", default=list(CHAPTERS), help="such as 06 07")
    parser.add_argument("--scales", nargs="+", choices=["quick", "full"], default=["quick", "full"])
    parser.add_argument("--python", default=sys.executable, help="the Python that runs the cells")
    options = parser.parse_args()
    if unknown := sorted(set(options.chapters) - set(CHAPTERS)):
        parser.error(f"no chapter has the number {unknown[0]}; there are {', '.join(CHAPTERS)}")
    real = su.data.photographs().real
    versions = subprocess.check_output([options.python, "-c", VERSIONS], text=True).strip()
    data = f"the chapters {'with' if real else 'without'} photographs, under {versions}"
    path = destination("hardware", real)
    results = so_far(path, data) or {"quick": {}, "full": {}}
    for number in options.chapters:
        for scale in options.scales:
            measured = {"quick": quick, "full": full}[scale](CHAPTERS[number], options.python)
            measured["commit"] = VERSION["commit"]
            results[scale] = dict(sorted({**results[scale], number: measured}.items()))
            record("hardware", results, data, digits=3, folder=path.parent, options=[])


if __name__ == "__main__":
    main()
