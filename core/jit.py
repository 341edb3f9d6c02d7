"""numba's settings for every kernel: compiled once per machine, and free of the GIL."""

from typing import Any

from numba import njit

_SHARED: dict[str, Any] = {"cache": True, "nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}

# Left unset, fastmath would be inherited from whichever caller was compiled first, and results would vary with it.
compiled = njit(fastmath=False, **_SHARED)

# Lets sums be reordered, so that they vectorise. NaN and infinity keep their meaning.
vectorised = njit(fastmath={"reassoc", "contract", "arcp", "nsz"}, **_SHARED)
