"""The board of the audit game: plain HTML, so that it plays without a kernel."""

import base64
from collections.abc import Sequence

from markupsafe import Markup
from matplotlib.figure import Figure

from .._core.files import PathLike, atomic_write
from .output import check_alt, encode, render, send

Exhibit = str | tuple[Figure, str]


def audit_board(
    rounds: Sequence[tuple[str, Sequence[Exhibit], Sequence[Exhibit]]],
    truth: Sequence[tuple[bool, str]] | None = None,
    path: PathLike | None = None,
) -> None:
    """Show rounds of evidence, in each of which a player calls every model sound or flawed.

    Parameters
    ----------
    rounds : list of (title, introduction, evidence)
        The introduction is a list of exhibits, and the evidence has one for each of up to 26
        models. An exhibit is plain text, or a Figure with its alternative text.
    truth : (flawed, reason) for each model, optional
        Shown after the last round, with the score. Without it the game ends with the player's
        verdicts, to be handed in.
    path : path, optional
        Write a page to hand out, which needs no other file. It cannot be given `truth`.
    """
    counts = {len(cards) for *_, cards in rounds}
    if len(counts) != 1 or not 1 <= max(counts) <= 26:
        raise ValueError(f"Every round needs the same 1 to 26 models, got {sorted(counts)}.")
    if truth is not None and path is not None:
        raise ValueError("A page to hand out must not hold the answers; leave out truth.")
    if truth is not None and len(truth) not in counts:
        raise ValueError(f"truth has {len(truth)} entries for {max(counts)} models.")
    drawn = [(title, [_drawn([e])[0] for e in intro], _drawn(own)) for title, intro, own in rounds]
    page = render("board.html", rounds=drawn, truth=truth, alone=path is not None)
    text = "The audit game. Play it in a notebook, or pass path= to write it as a page."
    if path is not None:
        with atomic_write(path) as file:
            file.write(page.encode())
    else:
        send(text, {"text/html": page})


def _drawn(exhibits: Sequence[Exhibit]) -> list[str]:
    """Figures become images, padded to one length so that their size tells nothing of a model."""
    figures = {n: encode(e[0], crop=False) for n, e in enumerate(exhibits) if isinstance(e, tuple)}
    files = {n: base64.b64decode(figure.data) for n, figure in figures.items()}
    drawn = [str(exhibit) for exhibit in exhibits]
    for n, file in files.items():
        padded = base64.b64encode(file.ljust(max(map(len, files.values())), b"\0")).decode()
        drawn[n] = Markup(figures[n]._replace(data=padded).tag(check_alt(exhibits[n][1])))
    return drawn
