"""The options that every function that simulates accepts."""

import dataclasses
from concurrent.futures import Executor
from typing import Annotated

from banditattack._core.validation import BatchSize, Count, Range, validate_fields

MAX_WORKERS = 4096


@dataclasses.dataclass(frozen=True)
class RunOptions:
    """How runs are seeded, fed back and scheduled. `simulate` documents each field."""

    seed: Count
    batch: BatchSize
    workers: Annotated[int, Range(1, MAX_WORKERS)] | None
    executor: Executor | None
    progress: bool | None

    def __post_init__(self) -> None:
        validate_fields(self)
