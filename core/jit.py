"""numba's settings for every kernel: compiled once per machine, and free of the GIL."""

from numba import njit

# Left unset, fastmath would be inherited from whichever caller was compiled first, and results would vary with it.
compiled = njit(cache=True, nogil=True, no_cfunc_wrapper=True, error_model="numpy", fastmath=False)

# Lets sums be reordered, so that they vectorise. NaN and infinity keep their meaning.
vectorised = njit(
    cache=True, nogil=True, no_cfunc_wrapper=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"}
)
