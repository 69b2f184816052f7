"""The book's one figure style."""

import matplotlib.style
from cycler import cycler

# The Okabe-Ito palette, which stays distinct under the common kinds of colour blindness, with two
# darker colours and a grey in place of its yellow so that thin lines show on white.
COLORS = (
    "#0072B2",  # blue
    "#E69F00",  # orange
    "#009E73",  # green
    "#D55E00",  # vermilion
    "#CC79A7",  # pink
    "#56B4E9",  # sky blue
    "#332288",  # indigo
    "#882255",  # wine
    "#777777",  # grey
    "#000000",  # black
)
WIDTH = 7.5  # inches: the page's text column. A wider figure is shrunk, and its lettering with it.


def use_style() -> None:
    """Apply the book's style to every Matplotlib figure made from now on.

    Figures are opaque white, so that they read on a dark page, and narrow with large lettering,
    so that they read on a phone.
    """
    matplotlib.style.use("default")  # undoes a dark style, whose white text would not show
    matplotlib.style.use(
        {
            "figure.figsize": (WIDTH, 3.6),
            "figure.constrained_layout.use": True,
            "figure.titlesize": 12,
            "savefig.facecolor": "white",
            "font.size": 11,
            "axes.titlesize": 11,
            "axes.prop_cycle": cycler(color=COLORS),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.axisbelow": True,
            "axes.edgecolor": "#444444",
            "xtick.labelsize": 10,
            "ytick.labelsize": 10,
            "grid.color": "#E3E3E3",
            "lines.linewidth": 2,
            "lines.markersize": 5,
            "legend.fontsize": 10,
            "legend.frameon": False,
        }
    )
