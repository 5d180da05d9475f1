"""How every kernel is compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., object])

_FAST = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}


def kernel(function: F) -> F:
    """Cached on disk, and free of the GIL so that threads use every core.

    Sums may be reordered, which lets them vectorise, but NaN and infinity keep their meaning.
    """
    return cast(F, numba.njit(cache=True, nogil=True, **_FAST)(function))


def inlined(function: F) -> F:
    """A step of a kernel. It may not allocate, which spares it counting references to arrays."""
    return cast(
        F, numba.njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_FAST)(function)
    )


def strict_kernel(function: F) -> F:
    """Keeps the written order of operations, so a value's bits do not depend on its position."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
