"""Check the state of a run, and pack its arrays into one block of memory."""

import itertools
import reprlib
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np

from banditattack._core import validation
from banditattack._core.arrays import Ints
from banditattack._core.component import Game
from banditattack._engine.records import PADDING_WORDS
from banditattack.learners.external import ExternalState

State = TypeVar("State")


def create_component_state(component: Any, game: Game, is_checked: bool) -> Any:
    """Return ``component.start(game)``, if all that it holds can be reset between runs."""
    label = f"{type(component).__name__}.start"
    try:
        state = component.start(game)
    except MemoryError as error:
        raise ValueError(f"the state from {label} does not fit in memory: {error}") from None
    if not is_checked:
        return state
    for leaf in _iter_leaves(state):
        is_constant = leaf is None or isinstance(leaf, int | float | str | np.number | np.bool_)
        is_array = type(leaf) is np.ndarray and not leaf.dtype.hasobject
        if not (is_constant or is_array or isinstance(leaf, ExternalState)):
            raise TypeError(
                f"{label} must return numbers and NumPy arrays of numbers, alone or in tuples, "
                f"so that each run can be reset; {component} returned {reprlib.repr(leaf)}"
            )
    for first, second in itertools.combinations(_iter_arrays(state), 2):
        if np.shares_memory(first, second):
            raise TypeError(
                f"{label} must return separate arrays; {component} returned two that share "
                f"memory, of shapes {first.shape} and {second.shape}"
            )
    return state


def get_state_bytes(state: Any) -> int:
    """Return the size of a state's arrays, or raise if it is above the limit."""
    size = sum(array.nbytes for array in _iter_arrays(state))
    validation.check_state_bytes("the arrays that start returns", size)
    return size


def pack_state(state: State) -> tuple[State, Ints]:
    """Copy a state's arrays into one block of memory. Return the new state and the block."""
    word_counts = [-(-array.nbytes // 8) for array in _iter_arrays(state)]
    memory = np.zeros(sum(word_counts) + 2 * PADDING_WORDS, np.int64)[PADDING_WORDS:-PADDING_WORDS]
    offsets = itertools.accumulate(word_counts, initial=0)

    def pack(node: Any) -> Any:
        if isinstance(node, tuple):
            return getattr(node, "_make", tuple)([pack(child) for child in node])
        if not isinstance(node, np.ndarray):
            return node
        packed: np.ndarray = np.ndarray(node.shape, node.dtype, memory, offset=8 * next(offsets))
        packed[...] = node
        return packed

    return pack(state), memory


def _iter_arrays(state: Any) -> Iterator[np.ndarray]:
    return (leaf for leaf in _iter_leaves(state) if isinstance(leaf, np.ndarray))


def _iter_leaves(state: Any) -> Iterator[Any]:
    if isinstance(state, tuple):
        for child in state:
            yield from _iter_leaves(child)
    else:
        yield state
