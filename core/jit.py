"""numba's settings for every kernel: compiled once per machine, and free of the GIL."""

from numba import njit

compiled = njit(cache=True, nogil=True, error_model="numpy")

# Lets sums be reordered, so that they vectorise. NaN and infinity keep their meaning.
vectorised = njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "arcp", "nsz"})
