"""The one watched forward pass, from which layers, logits and heads are all found."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from .layers import Layer, Patches, map_grid, token_grid
from .modules import Call, entries, intercept, is_rows, tensors_in

KEEPS_PLACES = re.compile(
    r"conv2d|\w*pool2d|\w*norm|\w*elu6?|silu|mish|\w*sigmoid|\w*tanh|hardswish|dropout\w*|pad|cat"
    r"|[ir]?(add|sub|mul|div|truediv)|clone|contiguous|to|float"
)
KINDS = re.compile(
    r"(?P<linear>linear|conv\dd|r?matmul|b?mm|addmm|einsum|cdist|cosine_similarity|logit)"
    r"|(?P<probability>(log_)?(softmax|sigmoid)|(logsum)?exp)"
    r"|(?P<activation>\w*elu6?|silu|mish|hardswish|\w*tanh|\w*norm(alize)?)"
)


class Survey(TorchFunctionMode):
    """What `model` does with `probe`, which holds two pictures: a flat one and noise.

    Attributes
    ----------
    layers : the outputs that are shaped like a grid, by name and in order
        A module that runs several times gives the layers "name#0", "name#1" and so on.
    calls : every call of a module, in the order in which they ended
        Each maps to the number of calls that had ended when it began.
    rows : the output (2, n) of each call that gave one row a picture
    last_kind : which of `KINDS` ran last
    output : the `entries` of what the model returned
    """

    def __init__(self, model: nn.Module, probe: Tensor) -> None:
        super().__init__()
        self.calls: dict[Call, int] = {}
        self.rows: dict[Call, Tensor] = {}
        self.last_kind: str | None = None
        self._found: list[Layer] = []
        self._patches: Patches = {}
        self._aspect = probe.shape[2] / probe.shape[3]
        names = [name for name, _ in model.named_modules() if name]
        vars(probe)["_convolved"] = True
        with torch.no_grad(), intercept(model, names, self._watch), self:
            self.output = entries(model(probe))
        counts = Counter(call.module for call in self.calls)
        self.layers: dict[str, Layer] = {}
        for layer in self._found:
            name, turn = layer.call
            self.layers[name if counts[name] == 1 else f"{name}#{turn}"] = layer

    def _watch(self, call: Call, args: object, run: Callable[[], object]) -> object:
        for tensor in tensors_in(args):
            token_grid(tensor, self._aspect, self._patches)
        began = len(self.calls)
        output = run()
        self.calls[call] = began
        if isinstance(output, Tensor) and is_rows(output):
            self.rows[call] = output.reshape(2, -1).clone()
        for position, tensor in enumerate(tensors_in(output)):
            convolved = hasattr(tensor, "_convolved")
            grid = map_grid(tensor, self._aspect, convolved)
            if grid := grid or token_grid(tensor, self._aspect, self._patches):
                self._found.append(replace(grid, call=call, position=position, convolved=convolved))
                break
        return output

    def __torch_function__(
        self, func: Callable[..., object], types: object, args: Any = (), kwargs: Any = None
    ) -> object:
        """Note an operation's kind, and pass the mark `_convolved` on through `KEEPS_PLACES`."""
        result = func(*args, **(kwargs or {}))
        name = getattr(func, "__name__", "").strip("_")
        if kind := KINDS.fullmatch(name):
            self.last_kind = kind.lastgroup
        if KEEPS_PLACES.fullmatch(name):
            maps = [t for t in tensors_in(args) if t.ndim == 4 and t.shape[2:] != (1, 1)]
            keeps = any(hasattr(tensor, "_convolved") for tensor in maps)
            if keeps and isinstance(result, Tensor) and result.shape[2:] != (1, 1):
                vars(result)["_convolved"] = True
        return result
