"""An explanation's numbers as a table."""

from typing import TYPE_CHECKING

import numpy as np

from .._core.files import PathLike, atomic_write
from .findings import Evidence, Findings

if TYPE_CHECKING:
    import pandas


def by_concept(result: Findings, evidence: Evidence) -> "pandas.DataFrame":
    """See `Explanation.table`."""
    import pandas

    trials, rows = {(t.toward, t.concept): t for t in evidence.transplants}, []
    for row, c in enumerate(result.classes):
        for rank, k in enumerate(result.ranking(c, warn=False).tolist(), 1):
            trial, (low, high) = trials.get((c, k)), result.intervals[row, k]
            rows.append(
                {
                    "class": result.class_names[c],
                    "concept": k,
                    "name": result.concepts.names_[k],
                    "rank": rank,
                    "relevance": result.class_relevance[row, k],
                    "low": low,
                    "high": high,
                    "coverage": result.coverage[row, k],
                    "presence": result.presence[row, k],
                    "pull": trial.pull if trial else np.nan,
                    "second opinion": trial.opinion if trial else None,
                    "suspect": bool(trial and trial.alarm),
                    "unsure": bool(trial and trial.alarm and not trial.sure),
                    "flag": result.flags.get(k, ""),
                }
            )
    return pandas.DataFrame(rows).astype({"second opinion": float})


def write_csv(table: "pandas.DataFrame", path: PathLike) -> None:
    """Write a table so that a spreadsheet reads its accents, and takes no name for a formula."""
    text = table.replace(r"^(\s*[=+\-@])", r"'\1", regex=True).to_csv(index=False)
    with atomic_write(path) as file:
        file.write(text.encode("utf-8-sig", errors="replace"))
