"""What a subclass inherits: required hooks, and fast paths that restate a class's rule."""

import dataclasses
from collections.abc import Callable
from types import FunctionType
from typing import Any

from banditattack._core.introspection import get_python_function, is_same_function
from banditattack._core.jit import Function


def required_hook(declaration: Function) -> Function:
    """Declare a method that a subclass must define before it is simulated.

    `abc.abstractmethod` would be too strict: a learner that only defines `probabilities` is
    valid for `mean_based_counterexample`.
    """
    declaration.__isabstractmethod__ = True  # type: ignore[attr-defined]
    return declaration


def fast_path(fallback: Function) -> Function:
    """Declare a fast path, with the implementation that assumes nothing about the rule.

    A subclass inherits an override of it only while `follows_rule` holds for the class that
    defined the override. Otherwise it gets `fallback`.
    """
    fallback.is_fallback = True  # type: ignore[attr-defined]
    return fallback


def valid_for_any(*method_names: str) -> Callable[[Function], Function]:
    """Mark a fast path that stays valid if a subclass overrides these methods."""

    def mark_function(function: Function) -> Function:
        function.valid_for_any = method_names  # type: ignore[attr-defined]
        return function

    return mark_function


def guard_fast_paths(cls: Any) -> None:
    """Record the methods of a new class in ``__methods__``, and wrap each of its fast paths."""
    functions = {name: get_python_function(member) for name, member in get_members(cls).items()}
    cls.__methods__ = {name: function for name, function in functions.items() if function}
    for base in cls.__mro__:
        for name, function in vars(base).get("__methods__", {}).items():
            if hasattr(function, "is_fallback") and _get_declared(base, name) is function:
                setattr(cls, name, _FastPath(cls, name, function, _get_declared(cls, name)))


def get_members(cls: type) -> dict[str, Any]:
    """Return a class's members as declared, with inherited ones and without special ones."""
    members = {}
    for base in reversed(cls.__mro__[:-1]):
        for name, member in vars(base).items():
            if type(member) is not _FastPath:
                if not name.startswith("__"):
                    members[name] = member
            elif member.declared is not None:
                members[name] = member.declared
    return members


def follows_rule(cls: type, reference: Any, except_names: tuple[str, ...] = ()) -> bool:
    """Return whether `cls` inherits every method of `reference`, as that was first defined."""
    if not issubclass(cls, reference):
        return False
    members = get_members(cls)
    return all(
        members.get(name) is function
        or name in except_names
        or is_same_function(members.get(name), function)
        for name, function in reference.__methods__.items()
    )


def is_overridden(instance: Any, base: Any, name: str) -> bool:
    """Return whether `instance` has another method or property `name` than `base` declares."""
    definer = next(cls for cls in type(instance).__mro__ if _get_declared(cls, name) is not None)
    return not is_same_function(_get_declared(definer, name), base.__methods__[name])


@dataclasses.dataclass
class _FastPath:
    """Resolves a fast path on each access, so that later edits to any base class count."""

    owner: Any
    name: str
    fallback: FunctionType
    #: What the body of `owner` assigned to `name`, or None.
    declared: Any

    def __get__(self, instance: Any, cls: type | None = None) -> Any:
        mro = self.owner.__mro__
        definer = next(base for base in mro if _get_declared(base, self.name) is not None)
        member = _get_declared(definer, self.name)
        if not hasattr(member, "__get__"):
            return member  # A constant, or a parameter's default, of the same name.
        if member is not self.fallback:
            # A mixin has no rule of its own: it takes that of the first component to inherit it.
            heirs = (base for base in reversed(mro) if definer in base.__mro__)
            reference = next(base for base in heirs if "__methods__" in vars(base))
            if not follows_rule(self.owner, reference, getattr(member, "valid_for_any", ())):
                member = self.fallback
        return member.__get__(instance, cls)


def _get_declared(cls: type, name: str) -> Any:
    member = vars(cls).get(name)
    return member.declared if isinstance(member, _FastPath) else member
