"""The book's one diagram: the way from a picture to the output, by way of concepts.

It is HTML, not a picture, so that it takes the page's text colour and breaks into rows on a phone.
"""

from .._core.validation import check_choice
from .output import captioned, check_caption, render, send
from .style import COLORS

STEPS = {
    "picture": "what goes in",
    "layer": "where we look inside",
    "features": "a vector at each location",
    "concepts": "patterns that recur",
    "maps": "where each one lies",
    "scores": "how much each counts",
    "output": "the decision to explain",
}
WORDS = {step: step for step in STEPS} | {"features": "activations"}


def where_we_are(*steps: str, caption: str | None = None) -> None:
    """Show the way from a picture to the network's output, with `steps` lit.

    Parameters
    ----------
    *steps : {"picture", "layer", "features", "concepts", "maps", "scores", "output"}
        With none, all are lit. The step "features" is shown as "activations".
    caption : str, optional
        As in `show`.
    """
    lit = {check_choice(step, "step", list(STEPS)) for step in steps} or set(STEPS)
    caption = check_caption(caption)
    text = " → ".join(f"[{word}]" if step in lit else word for step, word in WORDS.items())
    diagram = render("pipeline.html", steps=STEPS, words=WORDS, lit=lit, colors=COLORS)
    send(f"{text}\n{caption}".strip(), {"text/html": captioned(diagram, caption)})
