"""The one way in which Lookout compiles a loop: with Numba, cached on disk, outside the GIL."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorise, without the flags that assume that no NaN or infinity occurs.
_FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    """Compile `function` on first use. Its `py_func` attribute is the plain Python version."""
    options: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package's folder nor the home folder is writable.
        return cast(Function, numba.njit(**options)(function))
