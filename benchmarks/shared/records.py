"""Store a benchmark's results in the package, where `su.teaching.recorded` finds them."""

import json
import os
import platform
import re
import shlex
import subprocess
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ssccd_utils._core.files import atomic_write, cache_dir

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "ssccd_utils" / "teaching" / "results"
MAX_BYTES = 100_000


def version(root: Path) -> dict[str, str | None]:
    """The `commit` that a clone is at, and the `tree`: whether its code is "clean" or "dirty"."""

    def git(*words: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(root), *words]
        return subprocess.check_output(command, text=True).strip()

    if not (root / ".git").exists():
        return {"commit": None, "tree": None}
    code = "benchmarks", "ssccd_utils", ":!ssccd_utils/teaching/results"
    changed = git("status", "--porcelain", "--untracked-files=normal", "--", *code)
    return {"commit": git("rev-parse", "HEAD"), "tree": "dirty" if changed else "clean"}


# Read on import: a commit that is made during a run is not the code that runs.
VERSION = version(ROOT)


def record(
    name: str,
    results: Mapping[str, object],
    data: str,
    digits: int = 4,
    folder: Path | None = None,
    *,
    real: bool = True,
    options: Sequence[str] | None = None,
) -> Path:
    """Write `results`, rounded to `digits` significant digits, with how they were obtained.

    `data` says in a few words what was measured on. Arrays become lists and keys become strings.
    `real` is False for a run on stand-in data or too few pictures. Without a `folder`,
    `destination` chooses the file. A record that grows over several runs gives the `options` that
    would repeat all of it.
    """
    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError(f"name must be letters, digits, - and _, got {name!r}.")
    head = {"command": command(options), "data": data, "hardware": hardware(), **VERSION}
    text = json.dumps({**head, "results": _rounded(results, digits)}, indent=1, ensure_ascii=False)
    # A list of numbers goes on one line.
    text = re.sub(r'\[\n[^\[\]{}"]*\]', lambda match: "".join(match[0].split()), text)
    if len(text) > MAX_BYTES:
        warnings.warn(f"{name} takes {len(text):,} bytes; keep summaries only.", stacklevel=2)
    path = destination(name, real) if folder is None else Path(folder) / f"{name}.json"
    with atomic_write(path) as file:
        file.write(f"{text}\n".encode())
    print(f"Recorded {path}")
    return path


def destination(name: str, real: bool = True) -> Path:
    """The file for this run's results, chosen so that none that ships is replaced by accident.

    It lies in the folder SSCCD_RESULTS if that is set. Otherwise a result that ships is replaced
    only by a run on real data with no options, or with those that it was recorded with. Any other
    run is kept in the cache folder.
    """
    if chosen := os.environ.get("SSCCD_RESULTS"):
        return Path(chosen).expanduser() / f"{name}.json"
    shipped = FOLDER / f"{name}.json"
    if not real:
        reason = "lacks some of its data"
    elif not sys.argv[1:] or not shipped.exists() or _command_of(shipped) == command():
        return shipped
    else:
        reason = "has other options than the recorded one"
    print(f"This run {reason}. To record it for the book, set SSCCD_RESULTS={FOLDER}.")
    return cache_dir() / "benchmarks" / shipped.name


def so_far(path: Path, data: str) -> dict[str, Any]:
    """The results in a record that grows over several runs; none if it is of other `data`."""
    if path.exists() and (earlier := json.loads(path.read_text("utf-8")))["data"] == data:
        return earlier["results"]
    return {}


def require(dataset: Any, name: str) -> Any:
    """Return a data set of `su.data`, or stop the run if only its stand-in is there."""
    if not dataset.real:
        raise SystemExit(f"This benchmark needs {name}. {dataset.note}")
    return dataset


def _command_of(path: Path) -> str:
    return json.loads(path.read_text(encoding="utf-8"))["command"]


def command(options: Sequence[str] | None = None) -> str:
    """The running command as typed at the top of a clone, with absolute paths cut to a name."""
    script = Path(sys.argv[0])
    words = ["python", "-m", f"benchmarks.{script.parent.name}.{script.stem}"]
    for argument in sys.argv[1:] if options is None else options:
        option, sign, value = argument.rpartition("=")
        words.append(option + sign + (Path(value).name if os.path.isabs(value) else value))
    return shlex.join(words)


def hardware() -> str:
    """The processor, the number of cores that this process may use, and the GPU if there is one."""
    processor = platform.processor() or platform.machine()
    info = Path("/proc/cpuinfo")
    if info.exists() and (model := re.search(r"model name\s*: (.+)", info.read_text())):
        processor = " ".join(model[1].split())
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    return f"{cores} cores of {processor}, {gpu}"


def _rounded(value: object, digits: int) -> object:
    if isinstance(value, np.ndarray | np.generic | torch.Tensor):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _rounded(item, digits) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_rounded(item, digits) for item in value]
    return float(f"{value:.{digits}g}") if isinstance(value, float) else value
