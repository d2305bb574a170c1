"""Numbers and estimates as text, for paragraphs and tables."""

import math
import re
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from banditattack import mean_interval, share_interval

_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def round_significant_digits(value: float) -> float:
    """Round to 12 digits, so that platform differences cannot change a later rounding."""
    return float(f"{value:.12g}")


def format_number(value: Any, spec: str = "") -> str:
    """Format a number for display. Any other value is converted with ``str``.

    Parameters
    ----------
    value : object
        The value to format.
    spec : str
        A format such as ``".1%"``. By default, three significant digits or the integer part.

    Examples
    --------
    >>> [format_number(value) for value in (50_000, 4998.4, 0.12345, 2e-5)]
    ['50,000', '4,998', '0.123', '2 × 10⁻⁵']
    >>> format_number(0.5, ".0%")
    '50%'
    """
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if value is None or value is pd.NA:
        return "–"
    if not isinstance(value, Real):
        return str(value)
    if isinstance(value, Integral):
        text = format(value, spec or ",")
    elif math.isnan(value):
        return "–"
    else:
        value = round_significant_digits(float(value))
        text = format(value, spec or (",.0f" if abs(value) >= 100 else ".3g"))
    text = re.sub(r"e([+-]\d+)", lambda e: " × 10" + str(int(e[1])).translate(_SUPERSCRIPT), text)
    return text.replace("-", "−").replace("inf", "∞")


def interval(value: float, low: float, high: float, spec: str = "", *, short: bool = False) -> str:
    """Format an estimate with its 95% interval. The `short` form suits a table.

    Examples
    --------
    >>> interval(81.24, 80.1, 82.4)
    '81.2 (95% interval 80.1 to 82.4)'
    >>> interval(81.24, 80.1, 82.4, ".0f", short=True)
    '81 (80 to 82)'

    Endpoints that would print alike are replaced by the half-width:

    >>> interval(4998.25, 4998.24, 4998.26)
    '4,998 (95% interval ±0.01)'
    """
    name = "" if short else "95% interval "
    endpoints = f"{format_number(low, spec)} to {format_number(high, spec)}"
    if format_number(low, spec) == format_number(high, spec):
        half_width = max(
            round_significant_digits(high) - round_significant_digits(value),
            round_significant_digits(value) - round_significant_digits(low),
        )
        scale, unit = (100, "%") if spec.endswith("%") else (1, "")
        digits = np.format_float_positional(scale * half_width, 1, fractional=False, trim="-")
        endpoints = f"±{digits}{unit}"
    return f"{format_number(value, spec)} ({name}{endpoints})"


def mean(
    samples: ArrayLike,
    spec: str = "",
    *,
    short: bool = False,
    bounds: tuple[float, float] | None = None,
) -> str:
    """Format the mean of independent runs with its 95% interval.

    Under an attack, pass the `bounds` of every possible sample. Without them the interval is
    Student's, which undercovers if the attack rarely fails.

    Examples
    --------
    >>> mean([1, 2, 3], ".2f")
    '2.00 (95% interval −0.48 to 4.48)'
    >>> mean([17] * 100, bounds=(0, 100))
    '17 (95% interval 16.2 to 21)'

    Equal samples give Student's interval no width, so it is omitted:

    >>> mean([17, 17, 17]), mean([17, 17, 17], short=True)
    ('17 (in all 3 runs)', '17 (all runs)')
    """
    estimate = mean_interval(samples, bounds=bounds)
    if bounds is None and np.size(samples) > 1 and np.ptp(np.asarray(samples, dtype=float)) == 0:
        return format_range(samples, spec, short=short)
    return interval(*estimate, spec, short=short)


def format_range(samples: ArrayLike, spec: str = "", *, short: bool = False) -> str:
    """Format the mean of some runs with their minimum and maximum, which is not an interval.

    Examples
    --------
    >>> format_range([1, 2, 6]), format_range([1, 2, 6], short=True)
    ('3 (runs from 1 to 6)', '3 (1 to 6)')
    """
    values = np.asarray(samples, dtype=float)
    average, low, high = (format_number(each(values), spec) for each in (np.mean, np.min, np.max))
    if np.ptp(values) == 0:
        return f"{average} ({'all runs' if short else f'in all {values.size:,} runs'})"
    return f"{average} ({'' if short else 'runs from '}{low} to {high})"


def share(count: int, runs: int, spec: str = ".1%", *, short: bool = False) -> str:
    """Format a fraction of runs with Clopper and Pearson's 95% interval.

    Examples
    --------
    >>> share(0, 100)
    '0.0% (95% interval 0.0% to 3.6%)'
    """
    return interval(*share_interval(count, runs), spec, short=short)
