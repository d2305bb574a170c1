"""Argument checks for the audit, which imports only the simulator's public names."""

import numbers
import reprlib
from typing import Any, NamedTuple

#: The simulator's limit on a count of rounds, as the API reference states it.
MAX_ROUNDS = 10**10


class Limits(NamedTuple):
    """The valid values of a numeric parameter: from `low` to `high`."""

    low: float
    high: float
    integer: bool = False
    exclude_low: bool = False

    def __str__(self) -> str:
        kind = "an integer" if self.integer else "a number"
        if self.exclude_low:
            return f"{kind} above {self.low:,} and at most {self.high:,}"
        return f"{kind} from {self.low:,} to {self.high:,}"

    def check_value(self, name: str, value: Any) -> Any:
        """Return `value` as an int or a float. An integer may be given as ``1e6``."""
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be {self}; got {reprlib.repr(value)}")
        number: Any = value
        in_range = self.low <= number <= self.high and not (self.exclude_low and number == self.low)
        if not in_range or (self.integer and number % 1):
            raise ValueError(f"{name} must be {self}; got {value}")
        return int(number) if self.integer else float(number)


def check_instance(name: str, value: object, expected_type: Any, description: str) -> None:
    """Raise TypeError unless `value` has `expected_type`, which `description` puts in words."""
    if not isinstance(value, expected_type):
        raise TypeError(f"{name} must be {description}; got {reprlib.repr(value)}")
