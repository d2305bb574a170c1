"""Inspect Python code: whether it is built in, whether it was patched, and what it refers to."""

import dataclasses
import dis
import enum
import functools
import hashlib
import inspect
import itertools
import site
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from types import CodeType, FunctionType
from typing import Any

import numpy as np

PACKAGE = __name__.partition(".")[0]

#: The package's modules that define components or compiled functions.
COMPILED_MODULES: set[str] = set()

_LIBRARY_DIRECTORIES = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)
# The name of each module and class, a live view of its members, and a copy of them at import.
_owner_names: list[str] = []
_namespaces: list[Mapping[str, Any]] = []
_snapshots: list[dict[str, Any]] = []


def is_builtin(definition: Any) -> bool:
    """Return whether this package defines the class or function."""
    namespace = getattr(definition, "__globals__", {})  # `functools.wraps` copies `__module__`.
    module_name = namespace.get("__name__") or getattr(definition, "__module__", "")
    return str(module_name).partition(".")[0] == PACKAGE


def snapshot_builtins() -> None:
    """Record the members of `COMPILED_MODULES` and of their classes, for `find_patches`."""
    for module_name in sorted(COMPILED_MODULES):
        module = sys.modules[module_name]
        classes = [value for value in vars(module).values() if isinstance(value, type)]
        owners: list[Any] = [module, *(cls for cls in classes if cls.__module__ == module_name)]
        for owner in owners:
            _owner_names.append(owner.__name__)
            _namespaces.append(vars(owner))
            _snapshots.append(dict(vars(owner)))


def find_patches() -> dict[str, Any]:
    """Return the built-in members that were added, replaced or deleted since the snapshot."""
    if _is_equal(_namespaces, _snapshots):
        return {}
    return {
        f"{owner_name}.{name}": namespace.get(name)
        for owner_name, namespace, snapshot in zip(_owner_names, _namespaces, _snapshots)
        if not _is_equal(namespace, snapshot)
        for name in sorted({*namespace, *snapshot})
        if not name.startswith("__") and namespace.get(name) is not snapshot.get(name)
    }


def _is_equal(current: Any, snapshot: Any) -> bool:
    try:
        return bool(current == snapshot)
    except ValueError:  # A replacement is an array.
        return False


def get_python_function(member: Any) -> FunctionType | None:
    """Return the function behind a method, a property or a Numba dispatcher, if there is one."""
    if isinstance(member, FunctionType):
        return member
    if isinstance(member, property):
        return get_python_function(member.fget)
    if isinstance(member, staticmethod | classmethod):
        return get_python_function(member.__func__)
    return member.py_func if callable(member) and hasattr(member, "py_func") else None


def is_same_function(member: Any, function: FunctionType) -> bool:
    """Return whether `member` is `function`. Pickling copies those of built-in properties."""
    other = get_python_function(member)
    if other is function or other is None:
        return other is function
    return is_builtin(other) and other.__code__ == function.__code__


@functools.lru_cache(maxsize=4096)
def get_names(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """Return the global names and the attribute names that `code` or its inner functions use."""
    global_names, attribute_names = set(), set()
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_GLOBAL":
            global_names.add(instruction.argval)
        elif instruction.opcode in dis.hasname:
            attribute_names.add(instruction.argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            global_names.update(get_names(constant)[0])
            attribute_names.update(get_names(constant)[1])
    return frozenset(global_names), frozenset(attribute_names)


@functools.lru_cache(maxsize=4096)
def find_dead_stores(code: CodeType) -> frozenset[str]:
    """Return the local names whose last use is a plain assignment, and not one such as ``+=``."""
    is_dead: dict[str, bool] = {}
    for previous, instruction in itertools.pairwise(dis.get_instructions(code)):
        if instruction.opcode in dis.haslocal:
            names = instruction.argval
            is_assignment = instruction.opname == "STORE_FAST" and previous.argrepr[-1:] != "="
            is_dead |= dict.fromkeys(names if isinstance(names, tuple) else [names], is_assignment)
    return frozenset(name for name in is_dead if is_dead[name])


def select_items(namespace: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Return the entries of `namespace` that have one of these names, in sorted order."""
    return {name: namespace[name] for name in sorted(names) if name in namespace}


def get_closure_values(function: FunctionType) -> dict[int, Any]:
    """Return the values of a function's free variables, by index. Unbound ones are omitted."""
    values = {}
    for index, cell in enumerate(function.__closure__ or ()):
        if cell != type(cell)():
            values[index] = cell.cell_contents
    return values


@dataclasses.dataclass
class Dependencies:
    """All that some definitions refer to, directly or through other functions.

    Numba freezes globals when it compiles, so machine code is valid only while `digest` is equal.
    """

    #: Whether to descend into the package's own functions, which can differ only if patched.
    include_builtins: bool = False
    attribute_names: set[str] = dataclasses.field(default_factory=set)
    #: The modules that hold this code and are not installed libraries.
    module_names: set[str] = dataclasses.field(default_factory=set)
    _hash: Any = dataclasses.field(default_factory=hashlib.sha256)
    _visited: dict[Any, int] = dataclasses.field(default_factory=dict)

    @property
    def digest(self) -> str:
        """A hash of the code and of every constant that it reads."""
        return str(self._hash.hexdigest()[:16])

    def add_members(self, members: Mapping[str, Any], names: frozenset[str] | None = None) -> None:
        """Add a namespace's members. `names` are the attributes that the referring code reads."""
        for name, member in members.items():
            self._update(name)
            self._add_value(member, names)

    def _add_value(self, value: Any, names: frozenset[str] | None) -> None:
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            self._update(value.dtype, value.shape)
            self._hash.update(value.tobytes())
        elif isinstance(value, tuple):
            self._update(getattr(value, "_fields", None), len(value))
            for item in value:
                self._add_value(item, names)
        elif isinstance(value, int | float | complex | str | bytes | np.generic | enum.Enum):
            self._update(type(value), value)
        elif inspect.ismodule(value):
            if self._visit(value, names):
                self._add_module_name(value.__name__)
                self.add_members(select_items(vars(value), names or ()), names)
        elif isinstance(value, type):
            self._update(value.__qualname__, getattr(value, "_fields", None))
            self._add_module_name(value.__module__)
            self._add_value(tuple(getattr(value, "__members__", {}).values()), names)
        elif function := get_python_function(value):
            self._update(type(value))
            self._add_function(function, is_root=names is None)
        else:
            self._update(id(value) if callable(value) else type(value))

    def _add_function(self, function: FunctionType, is_root: bool) -> None:
        if not self._visit(function, None):
            return
        is_editable = self._add_module_name(function.__globals__.get("__name__", ""))
        if is_builtin(function):
            descend = self.include_builtins
        else:
            descend = is_root or is_editable or hasattr(function, "jit_options")
        self._update(function.__module__, function.__qualname__, hasattr(function, "jit_options"))
        if descend:
            global_names, names = get_names(function.__code__)
            self.attribute_names |= names
            self._add_code(function.__code__)
            self.add_members(select_items(function.__globals__, global_names), names)
            self._add_value((function.__defaults__, *get_closure_values(function).values()), names)

    def _add_code(self, code: CodeType) -> None:
        self._update(code.co_filename, code.co_firstlineno, code.co_code)
        self._update(code.co_names, code.co_varnames, code.co_argcount)
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                self._add_code(constant)
            else:
                self._update(constant)

    def _add_module_name(self, name: str) -> bool:
        """Record the module unless it is installed or this package. Return whether it was."""
        module = sys.modules.get(name)
        path = getattr(module, "__file__", None) or ""
        top_level_name = name.partition(".")[0]
        if top_level_name in (PACKAGE, *sys.builtin_module_names):
            return False
        if path.startswith(_LIBRARY_DIRECTORIES) and name != "__main__":
            return False
        self.module_names.add(name)
        return True

    def _visit(self, value: Any, names: frozenset[str] | None) -> bool:
        """Return True on the first visit. A later visit hashes only a reference to the first."""
        count = len(self._visited)
        index = self._visited.setdefault((value, names), count)
        self._update(index)
        return index == count

    def _update(self, *values: Any) -> None:
        self._hash.update(repr(values).encode())
