"""Keep a benchmark's finished parts on disk, so that an interrupted run carries on.

A part is served only to the same inputs, the same code and the same libraries. The parts have a
folder of their own in the cache; deleting it is always safe.
"""

import ast
import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from importlib import metadata
from pathlib import Path

from numpy.typing import ArrayLike

import ssccd_utils as su
from ssccd_utils._core.cache import fingerprint
from ssccd_utils._core.files import cache_dir, read_arrays, write_arrays
from ssccd_utils._core.validation import Array

BENCHMARKS = Path(__file__).resolve().parents[1]
PACKAGE = Path(su.__file__).resolve().parent
COMPUTE_NOTHING = ("display", "teaching")
LIBRARIES = (
    *("numba", "numpy", "opencv-python", "opencv-python-headless", "pillow", "pycocotools"),
    *("scikit-dimension", "scikit-image", "scikit-learn", "scipy"),
    *("timm", "torch", "torchvision", "transformers"),
)


class Code:
    """The sources and library versions as they are at one moment."""

    def __init__(self, package: Path, benchmarks: Path) -> None:
        self.scripts = {_module(path): path.read_bytes() for path in benchmarks.glob("*/*.py")}
        sources = {
            path.relative_to(package).as_posix(): path.read_bytes()
            for path in package.rglob("*.py")
            if path.relative_to(package).parts[0] not in COMPUTE_NOTHING
        }
        versions = {"python": sys.version}
        for library in LIBRARIES:
            with contextlib.suppress(metadata.PackageNotFoundError):
                versions[library] = metadata.version(library)
        main = Path(getattr(sys.modules["__main__"], "__file__", ""))  # may be a reader's own
        self.shared = fingerprint(sources, versions, main.is_file() and main.read_bytes())

    def key(self, scripts: Iterable[str]) -> str:
        """Hash the package, the libraries, these scripts and every script that they import."""
        own, waiting = {}, list(scripts)
        while waiting:
            if (name := waiting.pop()) in self.scripts and name not in own:
                own[name] = self.scripts[name]
                waiting += _imports(own[name])
        return fingerprint(self.shared, own)


def _module(path: Path) -> str:
    return f"benchmarks.{path.parent.name}.{path.stem}"


# Read on import: a file that is edited during a run is not the code that runs.
CODE = Code(PACKAGE, BENCHMARKS)


def part(
    kind: str,
    inputs: object,
    compute: Callable[[], Mapping[str, ArrayLike]],
    script: str | None = None,
) -> dict[str, Array]:
    """Return the arrays that `compute` gives, from disk if an earlier run stored them.

    `inputs` must hold all that the result depends on, other than the code in the package and in
    benchmarks/: arrays, numbers, strings, networks and unfitted methods, nested at will.
    """
    path = part_path(kind, inputs, script)
    with contextlib.suppress(OSError, ValueError):  # missing or damaged
        return read_arrays(path)
    write_arrays(path, compute())
    return read_arrays(path)


def part_path(kind: str, inputs: object, script: str | None = None) -> Path:
    """Where a part belongs. Call it directly for one that writes its own file, as concepts do.

    A part depends on every script that led to the call, unless it names the one `script` that
    computes it. Then several experiments can share it.
    """
    callers, frame = {Path(__file__)}, inspect.currentframe()
    while frame := frame and frame.f_back:
        callers.add(Path(frame.f_code.co_filename))
    scripts = [_module(path) for path in callers if BENCHMARKS in path.resolve().parents]
    code = CODE.key([script] if script else scripts)
    name = f"{kind}-{fingerprint(code, _plain(inputs))}.npz"
    return cache_dir() / "benchmarks" / name


def _plain(value: object) -> object:
    if isinstance(value, su.Network):
        return value.identity(), repr(value.model), value.device.type
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "get_params"):
        if any(name.endswith("_") for name in vars(value)):
            raise TypeError("Give a method unfitted, with the pictures that it is fitted on.")
        # A reader's own method is code that lies outside the package.
        source = inspect.getsourcefile(type(value))
        own = None if PACKAGE in Path(source).resolve().parents else Path(source).read_bytes()
        return type(value).__qualname__, own, _plain(value.get_params(deep=False))
    return value


@functools.cache
def _imports(source: bytes) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names
