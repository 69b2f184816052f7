"""Small tools for other people's modules, and for the nested outputs that they return."""

import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle


class Call(NamedTuple):
    """A module's name, and which of its calls in a forward pass."""

    module: str
    turn: int


INPUT = Call("", 0)  # stands for the model's input among the outputs of its modules


class _Reached(BaseException):
    """Ends a forward pass early, also through a model's own `except Exception`."""


def unwrap(model: object) -> nn.Module:
    """Return the plain module inside a compiled or data-parallel one."""
    if not isinstance(model, nn.Module):
        kind = type(model).__name__
        hint = " Load a state_dict into its model first." if isinstance(model, Mapping) else ""
        raise TypeError(
            f"model must be a name such as 'resnet50' or an nn.Module, got {kind}.{hint}"
        )
    if isinstance(model, torch.jit.ScriptModule):
        raise TypeError("model is TorchScript, whose layers cannot be read; pass the nn.Module.")
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return unwrap(model.module)
    return unwrap(model._orig_mod) if hasattr(model, "_orig_mod") else model


def agree(first: Tensor, second: Tensor) -> bool:
    """Whether two results differ by no more than rounding, which is coarser on a GPU (TF32)."""
    tolerance = 1e-2 if first.is_cuda else 1e-4
    return first.shape == second.shape and bool(
        (first - second).abs().max() <= tolerance * second.abs().max() + 1e-6
    )


@contextmanager
def seeded(seed: int = 0) -> Iterator[None]:
    """Give a model that draws random numbers its own, so that the user's stay as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def map_tensors(function: Callable[[Tensor], Tensor], value: object) -> Any:
    """Rebuild nested tuples, lists and dictionaries with `function` applied to each tensor."""
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, dict):
        rebuilt = copy.copy(value)
        for key, item in value.items():
            rebuilt[key] = map_tensors(function, item)
        return rebuilt
    if isinstance(value, tuple | list):
        items = [map_tensors(function, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def tensors_in(value: object) -> list[Tensor]:
    """The tensors inside `value`, in the order in which `map_tensors` meets them."""
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, dict):
        return tensors_in(list(value.values()))
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in tensors_in(item)]
    return []


def entries(output: object) -> dict[str | int, object]:
    """The parts of a model's output, by their names if they have any and else by number."""
    if hasattr(output, "_asdict"):
        return output._asdict()
    if isinstance(output, dict):
        return dict(output)
    if hasattr(output, "logits"):
        return {"logits": output.logits}
    return dict(enumerate(output if isinstance(output, list | tuple) else [output]))


def is_rows(tensor: Tensor) -> bool:
    """Whether `tensor` is one row of floats for each of two pictures."""
    return tensor.shape[:1] == (2,) and set(tensor.shape[2:]) <= {1} and tensor.is_floating_point()


def hooked(model: nn.Module, call: Call, hook: Callable[[object], object]) -> RemovableHandle:
    """A context for one pass, in which `hook` sees the output of `call` and may return another."""
    turns = count()
    return model.get_submodule(call.module).register_forward_hook(
        lambda module, inputs, output: hook(output) if next(turns) == call.turn else None
    )


def output_of(model: nn.Module, call: Call, inputs: Tensor) -> object:
    """Run `model` only as far as `call`, and return its output; None if it is not made."""

    def stop(output: object) -> None:
        raise _Reached(output)

    try:
        with hooked(model, call, stop):
            model(inputs)
    except _Reached as reached:
        return reached.args[0]
    return None


@contextmanager
def intercept(
    model: nn.Module, names: Iterable[str], stand_in: Callable[..., object]
) -> Iterator[None]:
    """Have `stand_in(call, args, run)` answer for these modules; `run()` is their own answer."""

    def route(
        name: str, forward: Callable[..., object], /, *args: object, **kwargs: object
    ) -> object:
        return stand_in(Call(name, next(turns[name])), args, lambda: forward(*args, **kwargs))

    modules = {name: model.get_submodule(name) for name in names}
    turns = {name: count() for name in modules}
    own = {name: vars(module).get("forward") for name, module in modules.items()}
    try:
        for name, module in modules.items():
            vars(module)["forward"] = functools.partial(route, name, module.forward)
        yield
    finally:
        for name, module in modules.items():
            vars(module).pop("forward", None)
            if own[name] is not None:
                vars(module)["forward"] = own[name]
