"""Spreads samples over local processes or a Dask cluster, each as an Executor."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import islice, repeat

from pytflite.commands.evaluate.dataset import Dataset, Example
from pytflite.commands.evaluate.findings import Outcome
from pytflite.commands.evaluate.processes import ProcessPool
from pytflite.commands.evaluate.worker import Job, measure_batch
from pytflite.errors import BadStateError, BadValueError, import_extra

_LARGEST_BATCH = 64
_BATCHES_PER_WORKER = 2  # one running, and one on its way


@contextmanager
def local_pool(jobs: int) -> Iterator[tuple[Executor, int]]:
    with ProcessPool(jobs) as executor:
        try:
            yield executor, executor.size
        except BrokenProcessPool as error:
            raise BadStateError(
                "a worker process died. It may have run out of memory, or the calling script may "
                'lack an `if __name__ == "__main__":` guard'
            ) from error


@contextmanager
def dask_pool(address: str) -> Iterator[tuple[Executor, int]]:
    """The scheduler runs a lost worker's batches again, and each future still ends only once."""
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BadValueError(f"could not reach a Dask scheduler at {address!r}: {error}") from error
    with client:
        try:
            yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 1)
        except (distributed.KilledWorker, CancelledError) as error:
            raise BadStateError(f"the Dask cluster gave up on a batch: {error!r}") from error


def measure_on(executor: Executor, workers: int, job: Job, dataset: Dataset) -> Iterator[Outcome]:
    """Each sample's outcome, in any order. Only a few batches are ever in memory.

    Models can be large, so the job goes only with the first batches, and with any that a worker
    hands back for want of it. That also serves a worker that joins late.
    """
    window = workers * _BATCHES_PER_WORKER
    size = min(max(dataset.size // window, 1), _LARGEST_BATCH)
    examples = dataset.examples()
    pending: dict[Future[list[Outcome] | None], list[Example]] = {}
    first_jobs = repeat(job, workers)
    while True:
        while len(pending) < window and (batch := list(islice(examples, size))):
            future = executor.submit(measure_batch, job.token, next(first_jobs, None), batch)
            pending[future] = batch
        if not pending:
            return
        for future in wait(pending, return_when=FIRST_COMPLETED).done:
            batch, outcomes = pending.pop(future), future.result()
            if outcomes is None:
                pending[executor.submit(measure_batch, job.token, job, batch)] = batch
            else:
                yield from outcomes
