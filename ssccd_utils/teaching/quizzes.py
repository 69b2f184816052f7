"""Multiple-choice questions in plain HTML, which need neither a kernel nor JavaScript."""

from collections.abc import Mapping

from .._core.validation import check_int
from ..display.output import as_typed, send

# Inline styles and see-through colours, because Colab and JupyterLab load none of the book's CSS.
_BOX = "margin:.4em 0;padding:.4em .7em;border:1px solid #8888;border-radius:.4em"
_VERDICT = "margin:.4em 0 .2em;padding:.3em .7em;border-left:4px solid {0};background:{0}22"


def quiz(question: str, options: Mapping[str, str], answer: int) -> None:
    """Show a question. Choosing an option unfolds its verdict and its explanation.

    Parameters
    ----------
    question : str
        Plain text, as are the options and explanations.
    options : dict
        Two to six options, each with the reason why it is right or wrong.
    answer : int
        The position of the right option, from 0.
    """
    if not isinstance(options, Mapping) or not 2 <= len(options) <= 6:
        raise ValueError(f"options must map 2 to 6 options to explanations, got {options!r}.")
    answer = check_int(answer, "answer", minimum=0, maximum=len(options) - 1)
    html = [f'<p style="margin:.8em 0 .4em"><strong>{as_typed(question)}</strong></p>']
    text = [question]
    for index, (option, explanation) in enumerate(options.items()):
        if not explanation.strip():
            raise ValueError(f"Every option needs an explanation, and {option!r} has none.")
        verdict, color = ("✓ Right.", "#009e73") if index == answer else ("✗ No.", "#d55e00")
        text.append(f"({'abcdef'[index]}) {option}")
        html.append(
            f'<details style="{_BOX}"><summary style="cursor:pointer">{as_typed(text[-1])}'
            f'</summary><p style="{_VERDICT.format(color)}"><strong>{verdict}</strong> '
            f"{as_typed(explanation)}</p></details>"
        )
    page = f'<div class="ssccd-quiz tex2jax_ignore mathjax_ignore">{"".join(html)}</div>'
    send("\n".join(text), {"text/html": page})
