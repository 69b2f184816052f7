"""Sentences from film reviews, each for or against: SST-2, or a stand-in that a model wrote."""

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np

from ..._core.files import PathLike
from ..._core.validation import Array, RandomState, as_rng, check_choice, check_int
from ..samples import SPLITS, at_most, find_in, holding
from . import download
from .tables import read_table

_STAND_IN = Path(__file__).with_name("written_reviews")
# The labels of GLUE's test.tsv are not published.
_FILES = {"train": ("train.tsv", "train.csv"), "test": ("dev.tsv", "dev.csv")}
_LAYOUT = "train.tsv and dev.tsv, each with the columns sentence and label"


@dataclass(frozen=True, eq=False, repr=False)
class Sentences:
    """Sentences drawn from the reviews.

    Attributes
    ----------
    texts : list of N str
    labels : (N,) int array
        1 for praise and 0 for criticism.
    """

    texts: list[str]
    labels: Array

    def __len__(self) -> int:
        return len(self.texts)

    def __repr__(self) -> str:
        return f"Sentences({len(self)})"


class Reviews:
    """Labelled sentences in two splits. `reviews` makes one.

    Attributes
    ----------
    real : bool
        Whether they come from a data set, and not from the stand-in.
    note : str
        A sentence that says what they are.
    sizes : dict
        How many sentences "train" and "test" hold.
    """

    def __init__(self, folder: Path | None, reason: str = "", phrases: bool = False) -> None:
        self.real = folder is not None
        self._rows = {s: _read(find_in(folder or _STAND_IN, *_FILES[s])) for s in SPLITS}
        listed = len(self._rows["train"])
        if not phrases:
            self._rows["train"] = _without_phrases(self._rows["train"])
        self.sizes = {split: len(rows) for split, rows in self._rows.items()}
        count, dropped = sum(self.sizes.values()), listed - self.sizes["train"]
        if folder is None:
            self.note = f"Reviews: {count} model-written sentences, also model-labelled. {reason}"
        else:
            source = "SST-2 (Socher et al.)" if "sst" in folder.name.lower() else repr(folder.name)
            self.note = f"Reviews: {count:,} sentences of {source}."
            if dropped:
                self.note += f" Fragments of longer sentences, left out: {dropped:,}."

    def sample(self, n: int, split: str = "train", random_state: RandomState = 0) -> Sentences:
        """Draw `n` sentences from "train" or "test". A smaller sample begins a larger one."""
        rows = self._rows[check_choice(split, "split", SPLITS)]
        n = at_most(check_int(n, "n"), len(rows), f"{split} sentences")
        drawn = [rows[i] for i in as_rng(random_state).permutation(len(rows))[:n]]
        return Sentences([text for text, _ in drawn], np.array([label for _, label in drawn]))

    def __repr__(self) -> str:
        return f"<{self.note}>"


def reviews(root: PathLike | None = None, *, phrases: bool = False) -> Reviews:
    """Open sentences from film reviews, each labelled as praise or criticism.

    They are SST-2's, found under SSCCD_DATA or downloaded there; else model-written ones stand in.
    The split "test" is SST-2's dev.tsv.

    Parameters
    ----------
    root : path, optional
        A folder with train.tsv and dev.tsv, or the same as .csv. If it is missing, that is an
        error.
    phrases : bool
        Whether to keep training rows that repeat another, or a run of its words. Most rows of the
        published train.tsv are such phrases, and a sample with them is mostly fragments.
    """
    names = ["sst-2", "sst2", "reviews"]
    folder, reason = download.obtain(download.SST2, root, names, holding(*_FILES["test"]), _LAYOUT)
    return Reviews(folder, reason, phrases)


def _read(path: Path) -> list[tuple[str, int]]:
    """The sentences, with single spaces, and their labels."""
    rules = {"sentence": (".+", "not one line of text"), "label": ("[01]", "not 0 or 1")}
    if path.suffix == ".csv":
        table = read_table(path, rules, "CSV with commas, under the header sentence,label")
    else:  # between tabs a quote is text, so those that a spreadsheet adds would stay
        rules["sentence"] = ('(?!".*"$).+', "which is empty or in quotes (for those, use .csv)")
        layout = "the header sentence, label, and rows of both, with a tab between the two"
        table = read_table(path, rules, layout, sep="\t", quoting=csv.QUOTE_NONE)
    rows = zip(table["sentence"], table["label"], strict=True)
    return [(" ".join(normalize("NFC", text).split()), int(label)) for text, label in rows]


def _without_phrases(rows: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """Keep, in their order, the rows whose words do not stand together in another."""
    holding: defaultdict[str, list[str]] = defaultdict(list)
    kept = []
    for index in sorted(range(len(rows)), key=lambda i: -len(rows[i][0])):
        text = f" {rows[index][0]} "
        lists = [holding[word] for word in set(text.split())]
        if not any(text in longer for longer in min(lists, key=len)):
            kept.append(index)
            for texts in lists:
                texts.append(text)
    return [rows[index] for index in sorted(kept)]
