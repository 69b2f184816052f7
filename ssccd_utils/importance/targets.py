"""What is explained: a model's classes by name, and the score that a target stands for."""

import difflib
import functools
import numbers
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from torch import Tensor, nn

from .._core.validation import Array, check_int

Name = str | int
Score = Callable[[Tensor], Tensor]
Target = Name | tuple[Name, Name] | Score
Targets = Target | Sequence[Name] | Array  # one for all pictures, or a class for each


@dataclass(frozen=True)
class Classes:
    """The names of a model's outputs. With `binary`, its one output z is two classes, (0, z)."""

    names: Sequence[str]
    binary: bool = False

    @classmethod
    def of(cls, own: Sequence[str], given: Sequence[str] | None) -> "Classes":
        """The classes that compete in a model with the names `own`, unless others are `given`."""
        names = list(own) if len(own) > 1 else ["class 0", "class 1"]
        if given is not None and (isinstance(given, str | set) or len(given) != len(names)):
            raise ValueError(
                f"class_names must hold one name for each of the model's {len(names)} classes, in "
                f"the order of its outputs; got {given!r}."
            )
        return cls(names if given is None else [str(name) for name in given], len(own) == 1)

    @property
    def anonymous(self) -> bool:
        """Whether the names are mere numbers."""
        return list(self.names) == [f"class {index}" for index in range(len(self.names))]

    def index(self, name: object) -> int:
        """The output that a name or a number stands for."""
        if isinstance(name, np.ndarray | Tensor) and name.ndim == 0:
            name = name.item()
        if isinstance(name, numbers.Integral):
            return check_int(name, "target, or a class's number,", 0, len(self.names) - 1)
        if not isinstance(name, str):
            raise TypeError(
                "A target is a class's name or number, a pair of these, or a function of the "
                f"logits; got {name!r}."
            )
        if len(found := self.matches(name)) == 1:
            return found[0]
        if found:
            raise ValueError(f"Several classes are called {name!r}; give a number from {found}.")
        few = len(self.names) <= 20
        offer = self.names if few else difflib.get_close_matches(name, self.names, 5, 0)
        raise ValueError(f"The model has no class {name!r}. Try one of {offer}.")

    def matches(self, name: str) -> list[int]:
        """The outputs of this name or WordNet id. Case and spaces count only if they must."""
        exact = [i for i, own in enumerate(self.names) if own == name]
        if not exact and re.fullmatch(r"n\d{8}", name) and self.names[0].startswith("tench"):
            from timm.data import ImageNetInfo

            return [i for i, wnid in enumerate(ImageNetInfo().label_names()) if wnid == name]
        return exact or [
            i for i, own in enumerate(self.names) if _plain(name) in map(_plain, own.split(", "))
        ]

    def involved(self, target: Target) -> list[int]:
        """The class, or the two classes, that a target names; none for a function."""
        if callable(target):
            return []
        if not isinstance(target, tuple | list):
            return [self.index(target)]
        if len(pair := [self.index(name) for name in target]) != 2 or pair[0] == pair[1]:
            raise ValueError(f"A difference needs two different classes, got {target!r}.")
        return pair

    def widen(self, logits: Tensor) -> Tensor:
        """The model's logits (B, C) with one column a class."""
        return nn.functional.pad(logits, (1, 0)) if self.binary else logits

    def score(self, target: Target, rivals: Sequence[int] = ()) -> Score:
        """The function from the model's logits (B, C) to the target's score (B,).

        A class scores its logit, less the mean logit of any other `rivals`. A pair scores the
        difference of its logits, and a function what it returns.
        """
        if callable(target):
            return functools.partial(_one_a_row, target)
        index, *second = self.involved(target)
        others = second or [rival for rival in rivals if rival != index]

        def score(logits: Tensor) -> Tensor:
            wide = self.widen(logits)
            return wide[:, index] - wide[:, others].mean(dim=1) if others else wide[:, index]

        return score

    def each(self, target: Targets | None, count: int) -> list[Target]:
        """A target for each of `count` pictures, from one target or a list of `count` classes."""
        if target is None:
            raise TypeError("target is missing: give the name or index of the class to explain.")
        given = target.tolist() if hasattr(target, "tolist") else target
        pair = isinstance(given, tuple) and len(given) == 2
        several = isinstance(given, list | range | tuple) and not pair
        targets = cast(Sequence[Target], given if several else [given])
        if len(targets) not in (1, count):
            raise ValueError(
                f"target must be one target or one for each of the {count} pictures, got "
                f"{len(targets)}. A pair of classes is a tuple."
            )
        for one in targets:
            self.involved(one)
        return list(targets) * (count // len(targets))


def _one_a_row(function: Score, logits: Tensor) -> Tensor:
    values = function(logits)
    if getattr(values, "shape", None) not in ((len(logits),), (len(logits), 1)):
        raise ValueError(
            f"target must turn logits {tuple(logits.shape)} into a tensor of one number a row, got "
            f"shape {tuple(np.shape(values))}."
        )
    return values.reshape(-1)


@functools.lru_cache(maxsize=2**16)
def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()
