"""Running a model without touching it: a private copy, and noticing when that has gone stale."""

import copy
import functools
import types
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

Memo = dict[int, Any]  # the copy of each object, by its id
# Attributes of other types, such as locks and configurations, are shared with the copy.
COPIED = (Tensor, nn.Module, dict, list, tuple, set, types.MethodType, functools.partial)


@torch.inference_mode(False)
def working_copy(model: nn.Module, device: torch.device) -> nn.Module:
    """Copy `model` to `device`: float32, frozen, in evaluation mode, kernels channels-last.

    Parameters that need no conversion share their memory with the original.
    """
    memo: Memo = {}
    for module in model.modules():
        for tensor in [*module.parameters(False), *module.buffers(False), *vars(module).values()]:
            if not isinstance(tensor, Tensor):
                continue
            data = tensor.detach().to(device, torch.float32 if tensor.is_floating_point() else None)
            if not isinstance(tensor, nn.Parameter):
                memo[id(tensor)] = data.clone()  # a forward pass may write to a buffer
                continue
            if data.ndim == 4 and isinstance(module, nn.Conv2d):
                data = data.contiguous(memory_format=torch.channels_last)
            memo[id(tensor)] = nn.Parameter(data.clone() if data.is_inference() else data, False)
    return independent_copy(model, memo)


@torch.inference_mode(False)
def independent_copy(model: nn.Module, made: Memo | None = None) -> nn.Module:
    """Copy `model` with its own class, device and dtype, in evaluation mode, sharing no weights.

    `made` holds the copies of any tensors that have been made already.
    """
    attributes = [value for module in model.modules() for value in vars(module).values()]
    memo = {id(value): value for value in attributes if not isinstance(value, COPIED)}
    memo.update(made or {})
    try:
        with _Detaching():
            twin = copy.deepcopy(model, memo)
    except (TypeError, RuntimeError, copy.Error) as error:
        raise ValueError(
            "The model cannot be copied, and Network works on a copy. Remove the hook or "
            f"attribute that another tool has left on it, or load it afresh. It said: {error}"
        ) from error
    for module in twin.modules():
        _redirect(vars(module), memo)
    twin.eval()  # an override of train may return nothing
    return twin


class _Detaching(TorchFunctionMode):
    """Lets `deepcopy` pass the activations that a hook has kept, with their gradient history."""

    def __torch_function__(
        self, func: Callable[..., object], types: object, args: Any = (), kwargs: Any = None
    ) -> object:
        if func is Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach()
        return func(*args, **(kwargs or {}))


class _Globals(dict[str, object]):
    """A function's global names, a few of them replaced and the rest looked up when used."""

    def __init__(self, real: dict[str, object], replaced: dict[str, object]) -> None:
        super().__init__(replaced)
        self.real = real

    def __missing__(self, name: str) -> object:
        return self.real[name]


def _redirect(holder: dict[Any, Any] | list[Any], memo: Memo, depth: int = 1) -> None:
    """Point the hooks and lambdas in `holder` at the copy, which `deepcopy` does not do."""
    for key, item in list(holder.items() if isinstance(holder, dict) else enumerate(holder)):
        if isinstance(item, types.FunctionType):
            holder[key] = _rebound(item, memo)
        elif isinstance(item, types.MethodType) and isinstance(item.__func__, types.FunctionType):
            holder[key] = types.MethodType(_rebound(item.__func__, memo), item.__self__)
        elif isinstance(item, functools.partial) and isinstance(item.func, types.FunctionType):
            holder[key] = functools.partial(_rebound(item.func, memo), *item.args, **item.keywords)
        elif depth and isinstance(item, dict | list):
            _redirect(item, memo, depth - 1)


def _rebound(function: types.FunctionType, memo: Memo, depth: int = 3) -> types.FunctionType:
    """`function` with the copies in `memo` in its closure, defaults and global names."""

    def twin(value: object) -> object:
        if isinstance(value, types.FunctionType) and depth:
            return _rebound(value, memo, depth - 1)
        if isinstance(value, types.MethodType) and id(value.__self__) in memo:
            return types.MethodType(value.__func__, memo[id(value.__self__)])
        return memo.get(id(value), value)

    def cell(old: types.CellType) -> types.CellType:
        if types.CellType() == old or (new := twin(old.cell_contents)) is old.cell_contents:
            return old
        return types.CellType(new)

    real, old = function.__globals__, (function.__closure__ or (), function.__defaults__ or ())
    named = {name: real[name] for name in function.__code__.co_names if name in real}
    replaced = {n: memo[id(v)] for n, v in named.items() if memo.get(id(v), v) is not v}
    cells, defaults = tuple(map(cell, old[0])), tuple(map(twin, old[1]))
    if not replaced and [*map(id, cells + defaults)] == [*map(id, old[0] + old[1])]:
        return function
    names = _Globals(real, replaced) if replaced else real
    new = types.FunctionType(function.__code__, names, function.__name__, defaults, cells)
    new.__kwdefaults__ = {k: twin(v) for k, v in (function.__kwdefaults__ or {}).items()}
    return new


def stamp(model: nn.Module) -> list[object]:
    """A summary, far cheaper than a hash, of all that `working_copy` copies from `model`."""
    summary: list[object] = []
    modules = list(model.modules())
    attributes = [value for module in modules for value in vars(module).values()]
    seen = {id(value) for value in attributes if not isinstance(value, COPIED)}
    seen.update(map(id, modules))

    def note(value: object) -> None:
        if value is None or isinstance(value, int | float | str):
            summary.append(value)
        elif isinstance(value, Tensor):
            version = 0 if value.is_inference() else value._version
            # Writing through .data leaves the version as it was, but hardly ever the sum.
            summary.append((id(value), version, repr(value.detach().sum().item())))
        elif isinstance(value, dict | list | tuple | set):
            summary.append(len(value))
            if value and id(value) not in seen:
                seen.add(id(value))
                for item in [*value, *value.values()] if isinstance(value, dict) else value:
                    note(item)
        else:
            summary.append(id(value))
            if id(value) not in seen and not isinstance(value, type | types.ModuleType):
                seen.add(id(value))
                if isinstance(value, types.MethodType):
                    note(value.__self__)
                elif isinstance(value, functools.partial):
                    note(value.args)
                    note(value.keywords)
                else:  # an object that serves as a hook
                    note(getattr(value, "__dict__", None))

    for value in [*modules, *map(type, modules), *attributes]:
        note(value)
    return summary
