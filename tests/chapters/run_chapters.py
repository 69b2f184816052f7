"""Run chapters as a reader would: each in a kernel of its own, in an empty folder, with no cache.

    python tests/chapters/run_chapters.py                      # all, on the CPU
    python tests/chapters/run_chapters.py 07 19 --gpu cuda     # real if there is one, or simulated
    python tests/chapters/run_chapters.py --gpu cuda --python ENV/bin/python --beside WHEEL
    python tests/chapters/run_chapters.py 11 --measure --full 0.1

The given Python needs ipykernel and torch. It finds ssccd_utils as it would by itself: installed,
on PYTHONPATH, or by the set-up cell from a wheel beside the notebook. The data are those of
SSCCD_DATA. Every chapter is tried, and the exit status is 1 if any failed.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

HERE = Path(__file__).resolve().parent
BOOK = HERE.parents[1] / "book"
CHAPTERS = {
    path.name[:2]: path for path in sorted(BOOK.glob("*/[0-9][0-9]-*.ipynb"), key=lambda p: p.name)
}
QUIET = {
    "SSCCD_PROGRESS": "0",
    "PYDEVD_DISABLE_FILE_VALIDATION": "1",
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "error",
    "TRANSFORMERS_VERBOSITY": "error",
}
ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "MKL", "OPENBLAS", "NUMBA")}
# The fewest pictures of any kind with which a chapter and its solutions run, where that is not 8.
LEAST = {"09": 4, "12": 56, "14": 40}
# How far the second of two small sizes lies on the way from the first to the true one.
STEP = 1 / 16
FIRST_CELL = """import sys as _sys
_sys.path[:0] = {folders!r}
import probe as _probe
del _sys.path[:2]
_finish = _probe.start(get_ipython(), *{settings!r})"""


class ChapterError(Exception):
    """A cell raised, or the kernel died."""


def run(path, python=sys.executable, gpu=None, measure=False, full=None, beside=(), keep=None):
    """Run one notebook, and return what was measured and what its cells wrote to stderr.

    The arguments are the command's options.
    """
    gpu = gpu or ("cuda" if measure else None)
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory(prefix="ssccd-chapter-") as name:
        folder, results, kernel = (Path(name, part) for part in ("work", "results.json", "chapter"))
        folder.mkdir()
        kernel.mkdir()
        for file in beside:
            shutil.copy(file, folder)
        argv = [
            os.path.abspath(shutil.which(python) or python),
            "-m",
            "ipykernel_launcher",
            "-f",
            "{connection_file}",
        ]
        (kernel / "kernel.json").write_text(json.dumps({"argv": argv, "language": "python"}))
        environment = os.environ | QUIET | (ONE_THREAD if measure else {})
        environment |= {
            "SSCCD_CACHE": str(Path(name, "cache")),
            "SSCCD_DEVICE": "" if gpu else "cpu",
            "SSCCD_SCALE": "quick" if full is None else "full",
        }
        settings = (gpu, measure, None if full == 1 else full, LEAST.get(path.name[:2], 8))
        first = FIRST_CELL.format(folders=[str(HERE), str(HERE.parent)], settings=settings)
        added = [nbformat.v4.new_code_cell(code) for code in (first, f"_finish({str(results)!r})")]
        notebook.cells = [added[0], *notebook.cells, added[1]]
        specs = KernelSpecManager(kernel_dirs=[name])
        manager = AsyncKernelManager(kernel_name=kernel.name, kernel_spec_manager=specs)
        client = NotebookClient(notebook, manager, timeout=None, startup_timeout=300)
        try:
            client.execute(cwd=str(folder), env=environment, cleanup_kc=True)
        except (CellExecutionError, DeadKernelError) as error:
            raise ChapterError(re.sub(r"\x1b\[[\d;]*m", "", str(error))) from None
        finally:
            if keep:
                Path(keep).mkdir(parents=True, exist_ok=True)
                nbformat.write(notebook, Path(keep, path.name))
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        stderr = "".join(output.text for output in outputs if output.get("name") == "stderr")
        return json.loads(results.read_text()) | {"stderr": stderr}


def shares(seconds):
    """The device's share of all the CPU time, and of that without starting and drawing."""
    device = seconds["device"]
    return device / sum(seconds.values()), device / (device + seconds["host"])


def peaks(results):
    """The most bytes that any cell needed on the host and on the device."""
    return {where: max(cell[where] for cell in results["cells"]) for where in ("host", "device")}


def full_peaks(path, python=sys.executable):
    """Run the full scale at two small sizes, and estimate the peaks in bytes at the true size.

    Each cell's peak is continued along a line of its own, since the cell that needs most in the
    end may need little at first. The host's also counts the libraries, which are not on the heap.
    """
    small = run(path, python, measure=True, full=0)
    large = run(path, python, measure=True, full=STEP) if small["picked"] else small
    cells = [
        {where: a[where] + max(0, b[where] - a[where]) / STEP for where in a}
        for a, b in zip(small["cells"], large["cells"], strict=True)
    ]
    estimate = peaks({"cells": cells})
    largest = max(range(len(cells)), key=lambda index: cells[index]["host"])
    estimate["host"] += large["libraries"]
    return estimate | {"cell": largest, "picked": [small["picked"], large["picked"]]}


def summary(results):
    if "seconds" not in results:
        card = results.get("card")
        return f"ran, with at most {card['allocated'] / 1e9:.1f} GB on the GPU" if card else "ran"
    seconds, slowest = (
        ", ".join(f"{name} {value:.1f}" for name, value in results[key].items())
        for key in ("seconds", "on the host")
    )
    sizes = peaks(results) | {"both, resident": results["process"]}
    return (
        "ran; on the device {:.0%} of all, {:.0%} of the computing".format(
            *shares(results["seconds"])
        )
        + f"\n  seconds: {seconds}\n  on the host: {slowest}\n  peak GB: "
        + ", ".join(f"{name} {size / 1e9:.2f}" for name, size in sizes.items())
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("chapters", nargs="*", help="numbers, or paths of notebooks; all chapters by default")
    add("--python", default=sys.executable, help="the Python that runs the cells")
    add("--gpu", choices=["cuda", "mps"], help="the real one if there is one, else a simulated one")
    add(
        "--measure", action="store_true", help="time and memory, under a simulated GPU; needs glibc"
    )
    add(
        "--full",
        type=float,
        metavar="0..1",
        help="the full scale, from few pictures (0) to all (1)",
    )
    add("--beside", action="append", default=[], metavar="FILE", help="put this in the folder")
    add("--keep", metavar="FOLDER", help="write the notebooks with their outputs here")
    options = vars(parser.parse_args(arguments))
    names, failed = options.pop("chapters") or CHAPTERS, []
    paths = [CHAPTERS.get(name.zfill(2), Path(name)) for name in names]
    if missing := [str(path) for path in paths if not path.is_file()]:
        parser.error(f"no such chapter or notebook: {', '.join(missing)}")
    for path in paths:
        try:
            results = run(path, **options)
            print(f"{path.stem} {summary(results)}\n{results['stderr']}".rstrip(), flush=True)
        except ChapterError as error:
            failed.append(path.stem)
            print(f"{path.stem} FAILED\n{error}", flush=True)
    print(f"Failed: {', '.join(failed)}" if failed else f"All {len(paths)} ran.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
