"""A model whose features at one layer are rewritten in every forward pass."""

from collections.abc import Callable

from torch import Tensor, nn

from .copies import independent_copy
from .layers import Layer


class _Edit:
    """The two hooks of an edit: one counts from the start of a pass, the other rewrites."""

    def __init__(self, layer: Layer, edit: Callable[[Tensor], Tensor]) -> None:
        self.layer, self.edit, self.calls = layer, edit, 0

    def start(self, model: nn.Module, inputs: object) -> None:
        self.calls = 0

    def rewrite(self, module: nn.Module, inputs: object, output: object) -> object:
        self.calls += 1
        if self.calls - 1 != self.layer.call.turn:
            return None
        features = self.layer.read(output)
        edited = self.edit(features.clone())
        if not isinstance(edited, Tensor) or edited.shape != features.shape:
            got = tuple(edited.shape) if isinstance(edited, Tensor) else type(edited).__name__
            raise TypeError(f"edit must return a tensor of shape {(*features.shape,)}, got {got}.")
        return self.layer.write(output, edited.to(features))


def edited_copy(
    model: nn.Module, name: str, layer: Layer, edit: Callable[[Tensor], Tensor]
) -> nn.Module:
    """Return a copy of `model` that applies `edit` to `layer`, called `name`."""
    model = independent_copy(model)
    hooks = _Edit(layer, edit)
    model.register_forward_pre_hook(hooks.start)
    model.get_submodule(layer.call.module).register_forward_hook(hooks.rewrite)
    vars(model)["edited_layers"] = [*getattr(model, "edited_layers", []), name]
    return model
