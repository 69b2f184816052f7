"""What the set-up cell of every chapter calls."""

import os
import warnings
from dataclasses import dataclass
from typing import TypeVar

import torch

from .. import __version__, display
from .._core.devices import pick_device
from .._core.validation import check_choice
from ..display import output

T = TypeVar("T")


@dataclass(frozen=True)
class Run:
    """The scale and the device of one run of a notebook."""

    scale: str
    device: torch.device

    def pick(self, quick: T, full: T) -> T:
        """Return the value that belongs to this run's scale."""
        return quick if self.scale == "quick" else full


def setup(scale: str = "quick", edition: str | None = None) -> Run:
    """Choose the device, apply the book's figure style, and say how the notebook will run.

    With CUDA it also turns off TF32, in which newer cards round a convolution's inputs to about
    three digits. The chapters' assertions allow for the rounding of float32 only. From here
    on, "-0.00" and "-0%" lose their sign in sentences, tables and figures.

    Parameters
    ----------
    scale : {"quick", "full"}
        Small samples that suit a laptop, or the papers' settings, which want a GPU. The
        environment variable ``SSCCD_SCALE`` overrides it, so that a build can set every chapter.
    edition : str, optional
        The version of the package that the notebook was written for. Another one gets a warning.
    """
    scale = check_choice(scale, "scale", ["quick", "full"])
    scale = check_choice(os.environ.get("SSCCD_SCALE") or scale, "SSCCD_SCALE", ["quick", "full"])
    if edition not in (None, __version__):
        warnings.warn(
            f"This notebook was written for ssccd_utils {edition}, and {__version__} is installed. "
            "If a cell fails, run `pip uninstall ssccd-utils`, restart, and run this cell again.",
            stacklevel=2,
        )
    run = Run(scale, pick_device())
    display.use_style()
    output.in_book = True
    where = "Apple's GPU" if run.device.type == "mps" else "the CPU"
    if run.device.type == "cuda":
        torch.backends.cudnn.allow_tf32 = False
        where = torch.cuda.get_device_name(run.device)
    print(f"ssccd_utils {__version__}, at the {scale} scale, on {where}.")
    if scale == "full" and run.device.type == "cpu":
        print("Without a GPU, the full scale can take hours.")
    return run
