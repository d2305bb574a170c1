"""Prepare components for interpreted mode, with the guarantees that compilation gives."""

import copy
import functools
import numbers
import reprlib
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from banditattack._core import hooks
from banditattack._core.arrays import get_readonly_view
from banditattack._core.component import Component
from banditattack._core.inheritance import get_members
from banditattack._core.introspection import is_builtin

AnyComponent = TypeVar("AnyComponent", bound=Component)


def create_run_copy(component: AnyComponent) -> AnyComponent:
    """Return a copy for one run, whose hooks are checked and whose changes do not persist."""
    cls, result = type(component), copy.copy(component)
    for name, member in (get_members(cls) | vars(component)).items():
        if isinstance(member, Component):
            member = create_run_copy(member)
        elif name in cls.__methods__ and callable(member) and name not in vars(component):
            member = getattr(result, name)  # Resolves a fast path once, and not in every round.
            if not is_builtin(member) and (contract := hooks.get_contract(cls, name)):
                member = _check_results(member, f"{cls.__name__}.{name}", contract)
        elif is_builtin(cls) or callable(member) or hasattr(member, "__get__"):
            continue
        else:
            member = _copy_if_possible(member)
        vars(result)[name] = member
    return result


def _copy_if_possible(value: Any) -> Any:
    try:
        return copy.deepcopy(value)
    except TypeError:  # It holds a resource, such as an open file, which the runs share.
        return value


def _check_results(
    method: Callable[..., Any], label: str, contract: hooks.Contract
) -> Callable[..., Any]:
    is_number = contract.expected_type in (int, float)

    @functools.wraps(method)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if (index := contract.readonly_index) is not None and index < len(arguments):
            readonly = get_readonly_view(arguments[index])
            arguments = (*arguments[:index], readonly, *arguments[index + 1 :])
        value = method(*arguments, **keywords)
        has_valid_type = contract.accepts_type(_get_python_type(value))
        if not has_valid_type or (is_number and not contract.low <= value <= contract.high):
            value = value.item() if isinstance(value, np.generic) else value
            message = f"{label} must return {contract.describe()}; got {reprlib.repr(value)}"
            raise ValueError(message) if has_valid_type else TypeError(message)
        return contract.expected_type(value) if is_number else value

    return call


def _get_python_type(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_get_python_type, value))
    if isinstance(value, bool | np.bool_):
        return bool
    if isinstance(value, numbers.Real):
        return int if isinstance(value, numbers.Integral) else float
    return type(value)
