"""Execute the book's chapters with papermill, and render them with Jupyter Book."""

import argparse
import ast
import base64
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import nbformat
import papermill
import yaml
from traitlets.config import Config

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # For `python tools/chapters.py`.

from banditattack.book.ledger import LEDGER
from banditattack.book.records import EXPORT_VARIABLE
from tools.notebooks import (
    REPOSITORY_PLACEHOLDER,
    normalize_notebook,
    number_equations,
    read_defaults,
    update_generated_cells,
)

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "_build"
README_FIGURE = ROOT / "book" / "_static" / "finding.png"
EXPORTS = Path("_extra", "exports")  # In staged sources. The site copies _extra to its root.


class BookError(Exception):
    """An error that its message explains without a traceback."""


def list_pages() -> list[str]:
    """Return the pages in the table of contents, as paths from the project's root."""
    toc = yaml.safe_load((ROOT / "_toc.yml").read_bytes())
    return [toc["root"], *(page["file"] for part in toc["parts"] for page in part["chapters"])]


def list_chapters() -> list[Path]:
    """Return the pages that are notebooks."""
    return [ROOT / page for page in list_pages() if page.endswith(".ipynb")]


def find_chapter(name: str) -> Path:
    """Return the chapter with a short name, such as "ucb", or a path."""
    known = {chapter.stem: chapter for chapter in list_chapters()}
    path = known.get(name, Path(name))
    if not path.is_file():
        raise BookError(f"There is no chapter {name!r}. The chapters are: {', '.join(known)}.")
    return path.resolve()


def read_opening_figure() -> bytes:
    """Return the first figure stored in the opening page, which the README shows too."""
    cells = nbformat.read(list_chapters()[0], as_version=4).cells
    bundles = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    return base64.b64decode(next(data["image/png"] for data in bundles if "image/png" in data))


def get_parameter_names(chapter: Path) -> set[str]:
    """Return the names that a chapter's parameters cell assigns."""
    return set(read_defaults(nbformat.read(chapter, as_version=4)))


def parse_parameters(assignments: list[str], notebooks: list[Path]) -> dict:
    """Read NAME=VALUE settings, refusing a name that none of the notebooks declares."""
    known = set().union(*map(get_parameter_names, notebooks))
    parameters = {}
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        if name not in known:
            raise BookError(f"{name!r} is no parameter. Choose from: {', '.join(sorted(known))}.")
        try:
            parameters[name] = ast.literal_eval(value)
        except (SyntaxError, ValueError):
            raise BookError(
                f"{name} needs a Python literal without spaces, such as 7 or [0.6,0.5], "
                f"got {value!r}."
            ) from None
    return parameters


def get_kernel_environment() -> dict[str, str]:
    """Return the variables that make the kernel "python3" this interpreter, not a user's own."""
    return {
        "JUPYTER_PATH": str(Path(sys.prefix, "share", "jupyter")),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    }


def execute_chapter(
    chapter: Path, parameters: dict | None = None, export_directory: Path | None = None
) -> None:
    """Execute a chapter in its own directory, and store its outputs only if it succeeds.

    If `parameters` is None, the values in its parameters cell become its defaults.
    """
    start_time = time.monotonic()
    names = get_parameter_names(chapter)
    with tempfile.TemporaryDirectory() as temp_directory:
        # An empty IPYTHONDIR keeps a user's start-up files and history out of the kernel.
        os.environ.update(get_kernel_environment(), IPYTHONDIR=temp_directory)
        os.environ[EXPORT_VARIABLE] = str(
            export_directory / chapter.stem if export_directory else ""
        )
        source = Path(temp_directory, chapter.name)
        notebook = nbformat.read(chapter, as_version=4)
        if parameters is None:
            update_generated_cells(notebook)
            number_equations(notebook)
        normalize_notebook(notebook)
        nbformat.write(notebook, source)
        try:
            notebook = papermill.execute_notebook(
                source,
                None,
                {name: value for name, value in (parameters or {}).items() if name in names},
                cwd=chapter.parent,
                progress_bar=False,
                # Shutting a kernel down interrupts it, which it would sometimes log as an error.
                extra_arguments=["--log-level=CRITICAL"],
                # Kernels that start together can pick the same port, but not the same socket file.
                config=Config(KernelManager={"transport": "ipc", "ip": f"{temp_directory}/kernel"}),
            )
        except papermill.PapermillExecutionError as error:
            raise BookError(f"{chapter} failed:{error}") from None
    normalize_notebook(notebook)
    nbformat.write(notebook, chapter)
    print(f"Executed {chapter.stem} in {time.monotonic() - start_time:.0f} s", flush=True)


def execute_chapters(notebooks: list[Path], **options: Any) -> None:
    """Execute notebooks in place, two at a time, and then the ledger, which reads the others."""
    with ProcessPoolExecutor(2) as pool:
        for last in (False, True):
            batch = [notebook for notebook in notebooks if (notebook.stem == LEDGER) == last]
            list(pool.map(partial(execute_chapter, **options), batch))


def stage_sources(output_directory: Path) -> Path:
    """Copy the book's sources to `output_directory`/source, with the repository's URL if known."""
    source = output_directory / "source"
    if (source / "_toc.yml").exists():
        shutil.rmtree(source)
    elif source.exists() or (output_directory / "html").exists():
        raise BookError(
            f"{output_directory} has a source/ or html/ that is not the book's. Name another."
        )
    (source / EXPORTS).mkdir(parents=True)
    shutil.copy(ROOT / "_toc.yml", source)
    shutil.copytree(ROOT / "book", source / "book", ignore=shutil.ignore_patterns(".*"))
    config = yaml.safe_load((ROOT / "_config.yml").read_bytes())
    config["sphinx"]["local_extensions"] = {"sphinx_records": str(ROOT / "tools")}
    if url := os.environ.get("BOOK_REPOSITORY_URL"):
        config["repository"] = {"url": url, "branch": os.environ.get("BOOK_BRANCH", "main")}
        config["html"]["use_repository_button"] = True
        config["launch_buttons"] = {
            "binderhub_url": "https://mybinder.org",
            "notebook_interface": "jupyterlab",
        }
        for page in (source / page for page in list_pages()):
            text = page.read_text(encoding="utf-8").replace(REPOSITORY_PLACEHOLDER, f"git+{url}")
            page.write_text(text, encoding="utf-8")
    (source / "_config.yml").write_text(yaml.safe_dump(config), encoding="utf-8")
    return source


def restrict_contents(source: Path, names: list[str]) -> None:
    """Reduce a staged book to some chapters and the bibliography, and open it on the first."""
    files = [find_chapter(name).relative_to(ROOT).as_posix() for name in names]
    kept = dict.fromkeys([*files, "book/reference/bibliography.md"])
    # A root page is not numbered, so a chapter cannot be one. This one only redirects.
    url = Path(files[0]).with_suffix(".html").as_posix()
    redirect = f'<meta http-equiv="refresh" content="0; url={url}">'
    (source / "index.md").write_text(f"# Preview\n\n{redirect}\n", encoding="utf-8")
    part = {"caption": "Chapters", "numbered": 1, "chapters": [{"file": file} for file in kept]}
    toc = {"format": "jb-book", "root": "index.md", "parts": [part]}
    (source / "_toc.yml").write_text(yaml.safe_dump(toc), encoding="utf-8")


def render_site(source: Path) -> Path:
    """Render staged sources into html/ beside them. A warning is a failure."""
    command = [Path(sys.executable).with_name("jupyter-book"), "build", source, "--all", "-n", "-q"]
    command += ["-W", "--keep-going"]
    if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
        raise BookError("Jupyter Book could not build the site: see its warnings above.")
    site = source.parent / "html"
    if site.exists():
        shutil.rmtree(site)
    (source / "_build" / "html").rename(site)
    print(f"The site is at {site / 'index.html'}")
    return site


def build_book(assignments: list[str]) -> None:
    """Execute copies of all chapters, and build the site from them."""
    parameters = parse_parameters(assignments, list_chapters())
    source = stage_sources(BUILD)
    copies = [source / chapter.relative_to(ROOT) for chapter in list_chapters()]
    execute_chapters(copies, parameters=parameters, export_directory=source / EXPORTS)
    render_site(source)


def build_site(names: list[str], into: Path | None) -> None:
    """Build the site from the stored outputs: the named chapters, or every page."""
    source = stage_sources((into or BUILD / "preview").resolve())
    if names:
        restrict_contents(source, names)
    render_site(source)


def refresh_outputs(names: list[str]) -> None:
    """Update the stored outputs of the named chapters, or of all."""
    execute_chapters([find_chapter(name) for name in names] or list_chapters())
    README_FIGURE.write_bytes(read_opening_figure())


def rerun_chapter(name: str, assignments: list[str], into: Path | None) -> None:
    """Execute one chapter with other parameters, and render it, in a directory of its own."""
    chapter = find_chapter(name)
    parameters = parse_parameters(assignments, [chapter])
    # Brackets in a directory's name would be read as a pattern by the site's builder.
    output_directory = re.sub(r"[^\w.,=-]", "", "-".join([chapter.stem, *assignments]))
    source = stage_sources((into or BUILD / "reruns" / output_directory).resolve())
    copy = source / chapter.relative_to(ROOT)
    execute_chapter(copy, parameters, source / EXPORTS)
    restrict_contents(source, [name])
    render_site(source)
    print(f"The notebook is at {copy}")


def open_lab() -> None:
    """Open the chapters in JupyterLab, with this interpreter as the kernel."""
    command = [sys.executable, "-m", "jupyterlab", str(ROOT / "book")]
    os.execve(sys.executable, command, os.environ | get_kernel_environment())


def main() -> None:
    """Run the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    arguments = {
        "name": {"metavar": "CHAPTER"},
        "names": {"metavar": "CHAPTER", "nargs": "*"},
        "assignments": {"metavar": "NAME=VALUE", "nargs": "*"},
        "--into": {"metavar": "DIRECTORY", "type": Path, "help": "where source/ and html/ go"},
    }
    for command_name, action, argument_names in [
        ("book", build_book, ["assignments"]),
        ("site", build_site, ["names", "--into"]),
        ("refresh", refresh_outputs, ["names"]),
        ("rerun", rerun_chapter, ["name", "assignments", "--into"]),
        ("lab", open_lab, []),
    ]:
        command = commands.add_parser(command_name, help=action.__doc__)
        command.set_defaults(action=action)
        for argument in argument_names:
            command.add_argument(argument, **arguments[argument])
    options = vars(parser.parse_args())
    try:
        options.pop("action")(**options)
    except BookError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
