"""Compiling loops with Numba."""

import os
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

import numba
import numpy as np
import platformdirs

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# The cast to a signed machine word. In a kernel, `int` keeps its argument's width and signedness.
cast_to_int = cast(Callable[[Any], int], np.intp)


def get_cache_directory() -> str:
    """Return the directory for machine code: NUMBA_CACHE_DIR, or else one in the user's cache directory."""
    return vars(numba.config)["CACHE_DIR"] or os.fspath(platformdirs.user_cache_path("aspectra", False) / "jit")


def compile_kernel(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Return `function`, compiled on its first call with each set of argument types. It runs without the GIL.

    The machine code is cached in `get_cache_directory()`. Numba invalidates it only when
    the function's own file changes, so a kernel must not call a kernel of another file. Indices are not checked.
    """
    config: Any = numba.config  # its attributes are created at run time
    configured_directory = config.CACHE_DIR  # is read once for each function, here
    config.CACHE_DIR = get_cache_directory()
    try:
        return numba.njit(function, cache=True, nogil=True, error_model="numpy")
    except RuntimeError:  # no cache directory is writable
        return numba.njit(function, nogil=True, error_model="numpy")
    finally:
        config.CACHE_DIR = configured_directory


def compile_helper(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Return `function` for use in the kernels of its own file, whose machine code includes it."""
    return numba.extending.register_jitable(error_model="numpy")(function)
