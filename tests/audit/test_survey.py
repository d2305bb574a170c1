"""The survey simulates each test of an archive, and its chapter accepts CSV paths."""

import shutil
from unittest import mock

import pandas as pd
import pytest

from banditattack.book import read_verdicts
from banditattack.book.survey import Case, survey
from tools import chapters

ARCHIVE = pd.DataFrame(
    {
        "test": ["007", "007", "7", "7", "7"],
        "impressions": [500, 500, 1000, 1000, 1000],
        "clicks": [500, 0, 0, 500, 1000],
    }
)


def test_runs_are_labelled_and_use_per_test_horizon_and_target():
    cases = {"clean": Case(), "second": Case(1), "last": Case(1, rank=-1)}
    table = survey(ARCHIVE, cases, runs=4)
    assert table.loc["clean", "test"].tolist() == ["007"] * 4 + ["7"] * 4
    assert table.groupby(level=0)["taken"].mean().to_dict() == {"clean": 0, "second": 1, "last": 1}
    # A full-horizon attack gives the target nearly all pulls, and fakes each of its failures.
    second, last = (table.loc[name].groupby("test").mean() for name in ("second", "last"))
    assert second["loss"].tolist() == pytest.approx([1, 0.5], abs=0.02)
    assert second["fakes"].tolist() == pytest.approx([1000, 1500], rel=0.05)
    assert last["fakes"].tolist() == pytest.approx([1000, 3000], rel=0.02)


def test_phase_one_adds_no_fake_successes():
    assert survey(ARCHIVE, {"zeros": Case(0.5, phase_one_fraction=1)})["fakes"].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        (ARCHIVE.drop(columns="clicks"), "must have a column 'clicks'"),
        (ARCHIVE.assign(clicks=600), "clicks in test 007 must be an integer from 0 to 500"),
        (ARCHIVE.assign(impressions=float("nan")), "impressions in test 007"),
        (ARCHIVE.iloc[1:], "test 007 must have at least 2 arms; got 1"),
        (ARCHIVE.assign(test=None), "got 5 rows, 5 without a test"),
    ],
)
def test_invalid_archive_raises_value_error(archive, message):
    with pytest.raises(ValueError, match=message):
        survey(archive, {"clean": Case()})


@pytest.mark.parametrize(
    ("arguments", "error_type", "message"),
    [
        ({"archive": "tests.csv"}, TypeError, "archive must be a DataFrame"),
        ({"cases": [Case()]}, TypeError, "cases must be a mapping"),
        ({"cases": {}}, ValueError, "cases must have at least one entry"),
        ({"cases": {"a": 0.01}}, TypeError, r"cases\['a'\] must be a Case; got 0.01"),
        ({"cases": {"a": Case(2)}}, ValueError, "budget must be a number from 0 to 1; got 2"),
        ({"cases": {"a": Case(rank=2)}}, ValueError, "rank must be .* from -2 to 1; got 2"),
        ({"cases": {"a": Case(warm="no")}}, TypeError, "warm must be True or False"),
        (
            {"cases": {"a": Case(window_fraction=0)}},
            ValueError,
            "window_fraction must be a number above 0",
        ),
        ({"horizon": 0}, ValueError, "horizon must be"),
        ({"runs": 0}, ValueError, "runs must be"),
        ({"seed": -1}, ValueError, "seed must be"),
    ],
)
def test_invalid_argument_error_names_the_argument(arguments, error_type, message):
    with pytest.raises(error_type, match=message):
        survey(**{"archive": ARCHIVE, "cases": {"a": Case()}} | arguments)


@mock.patch.dict("os.environ")
def test_chapter_executes_with_csv_paths(tmp_path):
    tables = {"upworthy": tmp_path / "tests.csv", "zozotown": tmp_path / "state.csv"}
    ARCHIVE.assign(clicks=[9, 4, 0, 0, 0]).to_csv(tables["upworthy"])
    state = {"campaign": ["a", "a", "b", "b"], "alpha": [9, 1, 4, 5], "beta": [900, 300, 700, 500]}
    pd.DataFrame(state).to_csv(tables["zozotown"])
    notebook_path = shutil.copy(chapters.find_chapter("real-data"), tmp_path / "real-data.ipynb")

    paths = {name: str(path) for name, path in tables.items()}
    chapters.execute_chapter(notebook_path, paths | {"runs": 1, "shop_runs": 2, "horizon": 2_000})

    early_traffic_verdict, _, warm_start_verdict = read_verdicts(notebook_path)
    assert "**We measured:** Over 2 tests" in early_traffic_verdict.body
    assert "**We measured:** With 4 items and 2,000 rounds" in warm_start_verdict.body
