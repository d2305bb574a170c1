"""Install the package as a user would, and run it with the pinned and the oldest dependencies."""

import json
import os
import re
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

pytestmark = pytest.mark.install

ROOT = Path(__file__).resolve().parents[1]

# Root ignores file permissions unless it drops CAP_DAC_OVERRIDE.
DROP_PRIVILEGES = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

PLOT_SCRIPT = """
import banditattack as ba

result = ba.simulate(
    ba.UCB(), ba.Bernoulli([0.9, 0.8]), ba.ObservationFree(target=1, c1=34, c2=66),
    horizon=1_000, runs=20, record=ba.plots.log_rounds(1_000),
)
ba.plots.pulls(result).figure.savefig("pulls.svg")
print(result.summary().to_string())
"""

PROCESS_POOL_SCRIPT = """
import time
from concurrent.futures import ProcessPoolExecutor

import banditattack as ba

arguments = ba.UCB(), ba.Bernoulli([0.9, 0.8]), ba.ObservationFree(target=1, c1=34, c2=66)
expected = ba.simulate(*arguments, horizon=50_000, runs=20)
# The worker starts late, so that the call outlasts the progress bar's delay on any machine.
with ProcessPoolExecutor(1, initializer=time.sleep, initargs=(2,)) as pool:
    actual = ba.simulate(*arguments, horizon=50_000, runs=20, executor=pool, progress=True)
assert actual.pulls.tolist() == expected.pulls.tolist()
"""


def get_readme_blocks(language_pattern):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    pattern = rf"^```(?:{language_pattern})\n(.*?)^```"
    return re.findall(pattern, readme, flags=re.DOTALL | re.MULTILINE)


def run_command(*command, expected_status=0, **options):
    process = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert process.returncode == expected_status, process.stdout + process.stderr
    return process


def get_modification_times(directory):
    return {path: path.stat().st_mtime_ns for path in directory.rglob("*") if path.is_file()}


def read_pins():
    lines = (ROOT / "requirements.txt").read_text(encoding="utf-8").splitlines()
    return {Requirement(line).name: line for line in lines if not line.startswith("#")}


def read_lower_bounds():
    """Return a pin at the `>=` bound of each run-time dependency, by name."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    pins = {}
    for requirement in map(Requirement, project["dependencies"]):
        (version,) = (clause.version for clause in requirement.specifier if clause.operator == ">=")
        pins[canonicalize_name(requirement.name)] = f"{requirement.name}=={version}"
    return pins


@pytest.fixture(scope="module", params=["wheel-lower-bounds", "git-pins"])
def package_directory(request, tmp_path_factory):
    """The installed package, in a new read-only virtual environment."""
    directory = tmp_path_factory.mktemp(request.param)
    pins = read_pins()
    if request.param == "wheel-lower-bounds":
        run_command(sys.executable, "-m", "build", "--no-isolation", "--outdir", directory, ROOT)
        (source,) = directory.glob("*.whl")
        pins |= read_lower_bounds()
    else:
        source = f"git+{ROOT.as_uri()}"
    constraints = directory / "constraints.txt"
    constraints.write_text("\n".join(pins.values()), encoding="utf-8")
    environment = directory / "environment"
    venv.create(environment, with_pip=True, symlinks=True)
    pip = environment / "bin" / "pip"
    run_command(pip, "install", "--only-binary", ":all:", "--constraint", constraints, source)
    (package_directory,) = environment.glob("lib/*/site-packages/banditattack")
    run_command("chmod", "-R", "a-w", environment)
    yield package_directory
    run_command("chmod", "-R", "u+w", environment)


@pytest.fixture(scope="module")
def home_directory(package_directory, tmp_path_factory):
    """One home for each environment, so that its tests share the compile cache."""
    return tmp_path_factory.mktemp("home")


@pytest.fixture
def run_as_user(package_directory, home_directory, tmp_path):
    """Run a command in `tmp_path`, with only the new environment and the system on PATH."""
    path = os.pathsep.join([str(package_directory.parents[3] / "bin"), os.defpath])
    variables = {"PATH": path, "HOME": str(home_directory), "LANG": "C.UTF-8"}
    times_before = get_modification_times(package_directory)
    yield lambda *command, **options: run_command(
        *DROP_PRIVILEGES, *command, cwd=tmp_path, env=variables, **options
    )
    assert get_modification_times(package_directory) == times_before


def test_readme_python_blocks_run(run_as_user, home_directory):
    blocks = get_readme_blocks("python")
    assert blocks
    assert run_as_user("python", "-c", "\n".join(blocks)).stdout.strip()
    assert list(home_directory.rglob("*.nbc")), "expected a compile cache under HOME"


def test_readme_audit_commands_run(run_as_user):
    shell = "\n".join(get_readme_blocks("sh|bash|console"))
    commands = re.findall(r"^(?:\$ )?(banditattack audit(?:.*\\\n)*.*)", shell, flags=re.MULTILINE)
    assert commands
    for command in commands:
        assert run_as_user("sh", "-c", command).stdout.strip()


def test_result_is_plotted_and_summarized(run_as_user, tmp_path):
    assert "regret" in run_as_user("python", "-c", PLOT_SCRIPT).stdout
    assert "pulls so far" in (tmp_path / "pulls.svg").read_text(encoding="utf-8")


def test_process_pool_matches_threads_and_shows_progress(run_as_user):
    assert "%|" in run_as_user("python", "-c", PROCESS_POOL_SCRIPT).stderr


@pytest.mark.parametrize("filename", ["counts.csv", "counts.parquet"])
def test_audit_reads_file(run_as_user, tmp_path, filename):
    expected = [("Café", 9400, 132), ("Thé", 6100, 73)]
    table = pd.DataFrame(expected, columns=["arm", "impressions", "clicks"])
    table.to_csv(tmp_path / "counts.csv", index=False, encoding="cp1252")
    duckdb.from_df(table).to_parquet(str(tmp_path / "counts.parquet"))
    process = run_as_user("banditattack", "audit", filename, "--dry-run", "--json")
    arms = json.loads(process.stdout)["arms"]
    assert [(arm["name"], arm["trials"], arm["successes"]) for arm in arms] == expected


@pytest.mark.parametrize(("argument", "expected_status"), [("--unknown", 2), ("missing.csv", 1)])
def test_audit_error_is_one_line(run_as_user, argument, expected_status):
    process = run_as_user("banditattack", "audit", argument, expected_status=expected_status)
    (line,) = process.stderr.splitlines()
    assert argument in line


def test_install_is_typed_and_excludes_jupyter(package_directory):
    assert (package_directory / "py.typed").is_file()
    installed = [path.name.lower() for path in package_directory.parent.iterdir()]
    assert [name for name in installed if name.startswith(("jupyter", "ipython"))] == []
