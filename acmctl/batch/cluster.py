"""Workers on a Dask cluster. They must have this release of acmctl, and see the files where the caller does."""

import asyncio
import contextlib
import logging
import threading
from concurrent.futures import Future
from pathlib import Path

from distributed import Client, KilledWorker, Security
from distributed.comm.core import connect

from acmctl.base.errors import AcmError
from acmctl.base.version import __version__
from acmctl.batch.jobs import Job, JobOutcome, T, attempt

CONNECT_TIMEOUT = 10  # seconds to reach the scheduler
_MAX_PENDING = 256
_CHDIR_LOCK = threading.Lock()  # a worker's threads share one working directory


class Cluster:
    """Runs jobs on the workers of a Dask scheduler. It follows the `Workers` protocol."""

    def __init__(self, address: str, max_pending: int | None) -> None:
        self.address, self.max_pending = address, max_pending or _MAX_PENDING
        for name in ("distributed", "tornado", "asyncio"):  # a lost connection is one error, not pages of tracebacks
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        try:
            asyncio.run(_check_scheduler(address))
            self._client = Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)  # type: ignore[no-untyped-call]
        except Exception as error:  # whatever another kind of server's answer makes of the handshake
            raise AcmError(
                f"--scheduler {address}: no Dask scheduler answers ({str(error) or 'timed out'}). "
                "Give its address, such as tcp://HOST:8786."
            ) from None
        self._executor = self._client.get_executor(pure=False)  # type: ignore[no-untyped-call]

    @property
    def has_no_workers(self) -> bool:
        """True if no worker has joined the scheduler yet."""
        return not self._client.nthreads()  # type: ignore[no-untyped-call]

    def submit(self, job: Job[T], file: Path) -> Future[JobOutcome[T]]:
        """Start the job for one file on the cluster, and return its future."""
        if self._client.status != "running":
            raise self._connection_lost()
        future: Future[JobOutcome[T]] = self._executor.submit(_attempt_in, Path.cwd(), __version__, job, file)
        return future

    def outcome_of(self, future: Future[JobOutcome[T]]) -> JobOutcome[T] | None:
        """Return the result or failure of a finished future, or None if its worker died."""
        if future.cancelled():
            raise self._connection_lost()
        try:
            return future.result()
        except KilledWorker:
            return None
        except Exception as error:
            raise AcmError(
                f"--scheduler {self.address}: the cluster cannot run the job ({error}). Its scheduler and workers "
                f"need acmctl {__version__}, and the workers must see {Path.cwd()} and the traces at the same paths."
            ) from None

    def close(self) -> None:
        """Disconnect from the scheduler."""
        with contextlib.suppress(OSError):
            self._client.close(timeout=CONNECT_TIMEOUT)  # type: ignore[no-untyped-call]

    def _connection_lost(self) -> AcmError:
        """Return the error to raise when the connection to the scheduler is lost."""
        return AcmError(f"--scheduler {self.address}: the connection is lost. Run the same command to carry on.")


async def _check_scheduler(address: str) -> None:
    """Connect once, and raise unless a Dask scheduler answers in time.

    Dask's own `Client` would wait for ever on a port that is open and silent, such as the dashboard's.
    """
    if not address:
        raise ValueError("the address is empty")
    security = Security().get_connection_args("client")  # type: ignore[no-untyped-call]
    async with asyncio.timeout(CONNECT_TIMEOUT):
        await (await connect(address, CONNECT_TIMEOUT, **security)).close()  # type: ignore[no-untyped-call]


def _attempt_in(folder: Path, version: str, job: Job[T], file: Path) -> JobOutcome[T]:
    """Run a job on a worker, in the caller's working directory, so that paths and messages match a local run."""
    if version != __version__:
        raise AcmError(f"a worker has acmctl {__version__}")
    with _CHDIR_LOCK, contextlib.chdir(folder):
        return attempt(job, file)
