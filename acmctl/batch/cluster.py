"""Workers on a Dask cluster. They must have this release of acmctl, and see the files where the caller does."""

import asyncio
import contextlib
import logging
import threading
from concurrent.futures import Future
from pathlib import Path

from distributed import Client, KilledWorker, Security
from distributed.comm.core import connect

from acmctl import __version__
from acmctl.base.errors import AcmError
from acmctl.batch.jobs import Ending, Job, T, attempt

PATIENCE = 10  # seconds to reach the scheduler
_ROOM = 256
_FOLDER = threading.Lock()  # a worker's threads share one working directory


class Cluster:
    def __init__(self, address: str, room: int | None) -> None:
        self.address, self.room = address, room or _ROOM
        for name in ("distributed", "tornado", "asyncio"):  # a lost connection is one error, not pages of tracebacks
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        try:
            asyncio.run(_greet(address))
            self._client = Client(address, timeout=PATIENCE, set_as_default=False)  # type: ignore[no-untyped-call]
        except Exception as error:  # whatever another kind of server's answer makes of the handshake
            raise AcmError(
                f"--scheduler {address}: no Dask scheduler answers ({str(error) or 'timed out'}). "
                "Give its address, such as tcp://HOST:8786."
            ) from None
        self._executor = self._client.get_executor(pure=False)  # type: ignore[no-untyped-call]

    @property
    def idle(self) -> bool:
        """No worker has joined yet."""
        return not self._client.nthreads()  # type: ignore[no-untyped-call]

    def submit(self, job: Job[T], file: Path) -> Future[Ending[T]]:
        if self._client.status != "running":
            raise self._lost()
        future: Future[Ending[T]] = self._executor.submit(_attempt_in, Path.cwd(), __version__, job, file)
        return future

    def ending(self, future: Future[Ending[T]]) -> Ending[T] | None:
        if future.cancelled():
            raise self._lost()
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
        with contextlib.suppress(OSError):
            self._client.close(timeout=PATIENCE)  # type: ignore[no-untyped-call]

    def _lost(self) -> AcmError:
        return AcmError(f"--scheduler {self.address}: the connection is lost. Run the same command to carry on.")


async def _greet(address: str) -> None:
    """A `Client` waits for ever on a port that is open and silent, such as the dashboard's."""
    if not address:
        raise ValueError("the address is empty")
    security = Security().get_connection_args("client")  # type: ignore[no-untyped-call]
    async with asyncio.timeout(PATIENCE):
        await (await connect(address, PATIENCE, **security)).close()  # type: ignore[no-untyped-call]


def _attempt_in(folder: Path, version: str, job: Job[T], file: Path) -> Ending[T]:
    """Paths are as the user typed them, so that messages and results are those of a run on one machine."""
    if version != __version__:
        raise AcmError(f"a worker has acmctl {__version__}")
    with _FOLDER, contextlib.chdir(folder):
        return attempt(job, file)
