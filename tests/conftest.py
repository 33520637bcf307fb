import warnings
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings
from screens import one_screen

import unbraid
from unbraid.cli.app import main
from unbraid.data.synthetic import independent_embeddings

pytest_plugins = ["seeded_secrets"]

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def no_device_key_to_find(monkeypatch):
    for name in ("UNBRAID_DEVICE_KEY", "CREDENTIALS_DIRECTORY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def output_goes_to_a_pipe(monkeypatch):
    """Whatever the width of the terminal that runs the tests."""
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.setattr("sys.__stdout__", None)


@pytest.fixture
def cli(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def screen(cli, monkeypatch):
    """Run the command line at 80 columns. Its output must fit, and comes back on one line."""

    def run(*arguments, status=0):
        with monkeypatch.context() as patch:
            patch.setenv("COLUMNS", "80")
            done = cli(*arguments)
        assert done.status == status, done.err
        return one_screen(done.out, done.err)

    return run


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside this checkout, in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def people():
    """Strangers to the scheme: (identity, sample, feature)."""
    data = independent_embeddings(40, 5, 48, correlation=0.97, random_state=1)
    return data.values.reshape(40, 5, 48)


@pytest.fixture(scope="session")
def fitting():
    return independent_embeddings(150, 4, 48, correlation=0.97)


@pytest.fixture(scope="session")
def scheme(fitting):
    with warnings.catch_warnings(action="ignore", category=unbraid.UnbraidWarning):
        return unbraid.Scheme.fit(fitting, key_bits=44)
