"""Checks that tell a reader whether an answer is right and, if not, what probably went wrong."""

import difflib
import functools
import inspect
import pkgutil
import traceback
from collections.abc import Callable, Mapping
from copy import deepcopy
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from .._core.validation import Array, to_numpy
from . import exercises

Answer = Callable[..., Array]  # a reader's function, which may return numbers in any form
Check = TypeVar("Check", bound=Callable[[Any], None])
_CHECKS: dict[str, Callable[[Any], None]] = {}


class WrongAnswer(AssertionError):
    """An answer failed its check. The message names the likely mistake."""


def exercise(name: str) -> Callable[[Check], Check]:
    """Register a function that takes an answer and raises `WrongAnswer` if it is wrong."""

    def register(function: Check) -> Check:
        owner = _CHECKS.get(name, function).__module__
        if owner != function.__module__:
            raise ValueError(f"The exercise name {name!r} is already taken by {owner}.")
        _CHECKS[name] = function
        return function

    return register


def exercise_names() -> list[str]:
    """Load the chapters' checks, and list all known exercises."""
    for found in pkgutil.iter_modules(exercises.__path__):
        chapter = import_module(f"{exercises.__name__}.{found.name}")
        for name, function in inspect.getmembers(chapter, inspect.isfunction):
            if function.__module__ == chapter.__name__ and not name.startswith("_"):
                exercise(name.replace("_", "-"))(_on_copies(function))
    return sorted(_CHECKS)


def _on_copies(function: Callable[[Answer], None]) -> Callable[[Answer], None]:
    """The same check, of an answer that is given copies of its arguments."""

    @functools.wraps(function)
    def guarded(answer: Answer) -> None:
        function(lambda *arguments: answer(*deepcopy(arguments)))

    return guarded


def check(name: str, answer: object, strict: bool = False) -> None:
    """Try an answer to an exercise and print the verdict.

    Parameters
    ----------
    name : str
        The exercise, as its cell names it.
    answer : callable or value
        ``None``, ``...`` and a function that raises ``NotImplementedError`` count as not attempted.
    strict : bool
        Raise `WrongAnswer` unless the answer is right. Otherwise no answer stops "Run all".
    """
    if not isinstance(name, str):
        raise TypeError(f"name must be the exercise's name, got {name!r}; the answer comes second.")
    if name not in exercise_names():
        close = difflib.get_close_matches(name, _CHECKS, cutoff=0.4)
        raise ValueError(f"No exercise is called {name!r}. The closest names are {close}.")
    cause = None
    try:
        if answer is None or answer is Ellipsis:
            raise NotImplementedError
        _CHECKS[name](answer)
    except NotImplementedError:
        mark, verdict = "○", "not attempted yet."
    except WrongAnswer as error:
        mark, verdict = "✗", f"not right yet. {error}"
    except Exception as error:  # whatever the reader's code does, the notebook goes on
        mark, verdict, cause = "✗", _describe_error(error, answer), error
    else:
        print(f"✓ {name}: correct.")
        return
    if strict:
        raise WrongAnswer(f"{name}: {verdict}") from cause
    print(f"{mark} {name}: {verdict}")


def _describe_error(error: Exception, answer: object) -> str:
    """Quote the error, with the line of the reader's own code that led to it."""
    own_file = getattr(getattr(answer, "__code__", None), "co_filename", None)
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.line for frame in frames if frame.filename == own_file and frame.line]
    where = f"\n    {lines[-1]}" if lines else ""
    return f"trying your answer raised {type(error).__name__}: {error}{where}"


def require(condition: object, message: str) -> None:
    """Raise `WrongAnswer` with this message unless the condition holds."""
    if not condition:
        raise WrongAnswer(message)


def compare(
    got: object,
    expected: object,
    mistakes: Mapping[str, object] | None = None,
    *,
    rtol: float = 1e-4,
    atol: float = 1e-6,
) -> None:
    """Raise `WrongAnswer` unless `got` equals `expected` to within rounding.

    Numbers, lists, arrays, sparse matrices and tensors are interchangeable. An expected tuple is
    compared part by part, and an expected set or string exactly.

    Parameters
    ----------
    got, expected
        The reader's result, and the right one.
    mistakes : dict, optional
        For each common mistake, the message that explains it and the result that it gives.
    rtol, atol : float
        Tolerances, as in `numpy.isclose`. The defaults admit single precision.
    """
    difference = _difference(got, expected, rtol, atol)
    if difference is None:
        return
    for message, wrong in (mistakes or {}).items():
        if _difference(got, wrong, rtol, atol) is None:
            raise WrongAnswer(message)
    raise WrongAnswer(difference)


def _difference(got: Any, expected: object, rtol: float, atol: float) -> str | None:
    """Say how `got` differs from `expected`, or return None if it does not."""
    if got is None and expected is not None:
        return "Your function returned None. Is a `return` missing?"
    if isinstance(expected, tuple):
        if not np.iterable(got) or len(got := list(got)) != len(expected):
            return f"The result should have {len(expected)} parts."
        for index, (part, right) in enumerate(zip(got, expected, strict=True)):
            if difference := _difference(part, right, rtol, atol):
                return f"In part {index} of the result: {difference}"
        return None
    if isinstance(expected, set | frozenset) and np.iterable(got):
        got = set(got.tolist() if hasattr(got, "tolist") else got)
    if expected is None or isinstance(expected, set | frozenset | str):
        return None if np.all(got == expected) else f"Got {got!r}, expected {expected!r}."
    right = _numbers(expected)
    try:
        values = _numbers(got)
    except (TypeError, ValueError):
        return f"The result should be numbers of shape {right.shape}, not a {type(got).__name__}."
    if values.size == right.size == 1:
        values, right = values.reshape(()), right.reshape(())
    if values.shape != right.shape:
        return f"The result has shape {values.shape}, and should have shape {right.shape}."
    wrong = ~np.isclose(values, right, rtol=rtol, atol=atol, equal_nan=True)
    if not wrong.any():
        return None
    if np.isnan(values[wrong]).any():
        return "The result holds NaN. Look for a division by zero, or an argument out of range."
    first = tuple(np.argwhere(wrong)[0].tolist())
    where = f"{wrong.sum()} of {wrong.size} entries differ. At index {list(first)}: got"
    return f"{where if first else 'Got'} {values[first]:.6g}, expected {right[first]:.6g}."


def _numbers(values: Any) -> Array:
    if isinstance(values, list | tuple):
        return np.array([_numbers(item) for item in values], dtype=float)
    return to_numpy(values.toarray() if sparse.issparse(values) else values).astype(float)
