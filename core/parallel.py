"""Using every core. The heavy kernels release the GIL, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from .iterables import chunks
from .settings import load_settings

Item = TypeVar("Item")
Result = TypeVar("Result")

# Items that may wait behind a slow one. This bounds memory, whatever the length of the input.
LOOKAHEAD_PER_CORE = 32


def available_cores() -> int:
    """The ``cores`` setting, or else all that the operating system and the scheduler allow."""
    from joblib import cpu_count

    granted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    return load_settings().cores or min(cpu_count(), int(granted or cpu_count()))


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """A lazy, ordered ``map`` on all available cores, with one BLAS thread on each."""
    cores = available_cores()
    pending: deque[Future[Result]] = deque()
    with one_blas_thread(), ThreadPoolExecutor(cores) as pool:
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                while pending and (pending[0].done() or len(pending) > LOOKAHEAD_PER_CORE * cores):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def map_in_chunks(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`thread_map` for calls so short that each core should take one long run of them."""
    runs = chunks(items, len(items) // available_cores() + 1)
    return [result for chunk in thread_map(lambda chunk: list(map(function, chunk)), runs) for result in chunk]


def one_blas_thread() -> AbstractContextManager:
    """Our matrices are too small to gain from more, and rounding would depend on their number."""
    return _blas().limit(limits=1)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  numba's kernels use its BLAS, which must be loaded to be limited
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
