import gc
import hashlib
import os
import re
import shlex
import shutil
import signal
import tarfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import evostore
from evostore_cli.main import main

ROOT = Path(__file__).parent.parent

# numba's cache misses a change to a helper in another file, so each state of them has its own.
_COMPILED = rb"@(helper|routine|kernel|problem|controller)\b|import numba|from numba|record\("
_files = [path.read_bytes() for path in sorted((ROOT / "evostore").rglob("*.py"))]
_source = b"".join(text for text in _files if re.search(_COMPILED, text))
_state = hashlib.sha256(_source).hexdigest()[:16]
os.environ.setdefault("NUMBA_CACHE_DIR", str(ROOT / ".numba_cache" / _state))
os.environ["NUMBA_BOUNDSCHECK"] = "1"
gc.set_threshold(200_000, 50, 100)  # Compiling spends a tenth of its time in collections otherwise.
# A shell starts a background job with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("EVOSTORE", raising=False)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    return evostore.open(tmp_path_factory.mktemp("empty") / "empty.duckdb").path


@pytest.fixture
def store(empty_store, tmp_path):
    return evostore.open(shutil.copy(empty_store, tmp_path / "experiments.duckdb"))


@pytest.fixture
def release_1_store_path(tmp_path):
    """A fresh copy of the store in data/evostore_0001, with its inbox. It is not yet upgraded."""
    with tarfile.open(ROOT / "tests/data/evostore_0001/store.tar.xz") as archive:
        archive.extractall(tmp_path / "release_1", filter="data")
    return tmp_path / "release_1/release_1.duckdb"


@pytest.fixture
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the reference material is not beside this checkout")
    return folder


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command line in this process. Returns its exit code, stdout and stderr."""

    def run(line):
        monkeypatch.setattr("sys.argv", ["evostore", *shlex.split(line)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
