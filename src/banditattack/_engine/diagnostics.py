"""Reduce an error from Numba to a few lines that say where it is and what to do."""

import dis
import linecache
import re
from types import FunctionType

from banditattack._core.component import CompileError

MAX_SUMMARY_LENGTH = 300

# A pattern in Numba's message, and the advice that it gets.
_ADVICE = {
    r"name 'super'|LOAD_SUPER": "Compiled code cannot call super(): repeat the parent's lines.",
    r"Untyped global name.*'function'": "Decorate the function with @banditattack.compilable.",
    r"Untyped global name": "A global must be a number, a tuple or a NumPy array.",
    r"'choice'": "Use banditattack.sample(probabilities, rng) or rng.integers(0, n).",
    r"integers.*(missing|required)|missing.*'high'": "Write rng.integers(0, n), with both bounds.",
    r"readonly": "Parameters, globals and the context are read-only: write to the state.",
    r"lowering .*\.\w+ = ": "A state changes only inside its arrays, as in state.count[0] += 1.",
}


def create_compile_error(
    label: str, function: FunctionType, error: Exception | str
) -> CompileError:
    """Return an error that names the method `label` and quotes the line at fault."""
    path, line_number = function.__code__.co_filename, function.__code__.co_firstlineno
    location = getattr(error, "loc", None)
    if location is not None and location.filename == path:
        line_number = location.line
    elif isinstance(error, AttributeError):  # As for a misspelt function of a module.
        uses = (each for each in dis.get_instructions(function) if each.argval == error.name)
        line_number = next((each.positions[0] for each in uses if each.positions), 0) or line_number
    source = linecache.getline(path, line_number).strip()
    summary = summarize_numba_error(error)
    return CompileError(f"cannot compile {label}, line {line_number}:\n    {source}\n{summary}")


def summarize_numba_error(error: Exception | str) -> str:
    """Return the line of a Numba error that says what is wrong, with advice if there is any."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    wrappers = ("Failed in", "No implementation of function", "- Resolution failure")
    summary = next((line for line in lines if not line.startswith(wrappers)), text)
    summary = re.sub(r"^>>> (.*)", r"Numba does not support \1", summary)
    summary = re.sub(r"<module ('[\w.]+').*?>", r"\1", summary)[:MAX_SUMMARY_LENGTH]
    advice = (advice for pattern, advice in _ADVICE.items() if re.search(pattern, text))
    return f"{summary}\n{next(advice, '')}".strip()
