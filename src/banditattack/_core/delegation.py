"""Generate the members with which a wrapper forwards to the component inside it."""

import inspect
from types import FunctionType
from typing import Any

from banditattack._core.inheritance import get_members


def add_delegates(cls: type, field_name: str) -> None:
    """Forward each member that the direct base declares, and `cls` does not, to `field_name`.

    A method that takes a state passes ``state.inner``. Numba can compile neither `getattr` nor
    ``__getattr__``, so each method is generated from source, as `dataclasses` does.
    """
    base = cls.__bases__[0]
    declared_names = get_members(base).keys() - get_members(base.__bases__[0]).keys()
    for name in sorted(declared_names - vars(cls).keys()):
        member = get_members(base)[name]
        if inspect.isfunction(member):
            parameters = list(inspect.signature(member).parameters)[1:]
            arguments = ["state.inner" if each == "state" else each for each in parameters]
            body = f"self.{field_name}.{name}({', '.join(arguments)})"
            setattr(cls, name, _define_method(cls, name, parameters, body))
        else:
            setattr(cls, name, property(_define_method(cls, name, [], f"self.{field_name}.{name}")))


def _define_method(cls: type, name: str, parameters: list[str], body: str) -> FunctionType:
    namespace: dict[str, Any] = {"__name__": cls.__module__}
    exec(f"def {name}(self, {', '.join(parameters)}): return {body}", namespace)
    method: FunctionType = namespace[name]
    method.__qualname__ = f"{cls.__qualname__}.{name}"
    return method
