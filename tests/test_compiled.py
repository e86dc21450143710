import os
import runpy

import numba
import numpy as np
import platformdirs
import pytest

KERNEL_SOURCE = """
from aspectra.compiled import compile_kernel

@compile_kernel
def get_last(values):
    return values[len(values) - 1]
"""


@pytest.fixture
def load_kernel(tmp_path, monkeypatch):
    """A function that imports a kernel anew from `tmp_path`/package. The user's cache is `tmp_path`/cache."""
    (tmp_path / "package").mkdir()
    (tmp_path / "package" / "kernel.py").write_text(KERNEL_SOURCE)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_: tmp_path / "cache")
    return lambda: runpy.run_path(str(tmp_path / "package" / "kernel.py"), run_name=__name__)["get_last"]


def test_machine_code_is_cached_in_the_user_directory_and_not_in_the_package(load_kernel, tmp_path):
    assert load_kernel()(np.arange(3)) == 2
    assert os.listdir(tmp_path / "package") == ["kernel.py"]  # noqa: PTH208
    assert len(list((tmp_path / "cache").rglob("*.nbc"))) == 1
    assert numba.config.CACHE_DIR == ""


def test_kernel_runs_without_a_writable_directory(load_kernel, tmp_path, monkeypatch):
    # A file in a directory's path makes it unwritable even for root.
    for path in (tmp_path / "cache", tmp_path / "package" / "__pycache__"):
        path.touch()
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "cache"))
    assert load_kernel()(np.arange(3)) == 2
    assert not list(tmp_path.rglob("*.nbc"))
