"""Running an agent behind the proxy, without editing any of its settings."""

import asyncio
import contextlib
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from acmctl.base.errors import AcmError
from acmctl.live.proxy.clients import Client


def find_program(name: str) -> str:
    """Return the full path of a command. Raises `AcmError` if there is no such command."""
    if not (found := shutil.which(name)):
        raise AcmError(f"{name}: no such command. Install it, or give its path after `--`.")
    return found


def local_address(host: str) -> str:
    """Return the address by which a program on this machine reaches a server that listens on `host`."""
    return {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)


def url_of(host: str, port: int) -> str:
    """Return the HTTP URL of a host and port, with brackets around an IPv6 address."""
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def run_behind_proxy(name: str, client: Client, host: str, port: int, extra: Mapping[str, str]) -> int:
    """Run the program `name` in this terminal with its requests sent to the proxy, and return its exit code.

    `extra` has further environment variables. A program that a signal ended gives 128 plus the signal, as in a shell.
    """
    url = url_of(host, port)
    environment = {**os.environ, **extra, **client.variables(url)}
    bypass = environment.get("no_proxy") or environment.get("NO_PROXY")
    environment["NO_PROXY"] = environment["no_proxy"] = "*" if bypass == "*" else ",".join(filter(None, [bypass, host]))
    received: asyncio.Queue[int] = asyncio.Queue()  # a signal may come before the child is there
    with tempfile.TemporaryDirectory(prefix="acmctl-") as scratch, _catching_stop_signals(received.put_nowait):
        arguments = client.arguments_for_proxy(url, Path(scratch))
        try:
            child = await asyncio.create_subprocess_exec(find_program(name), *arguments, env=environment)
        except OSError as error:
            raise AcmError(f"{name}: cannot be run ({error.strerror}). Check the command after `--`.") from None
        passing = asyncio.create_task(_forward_signals(received, child))
        code = await child.wait()
        passing.cancel()
    return code if code >= 0 else 128 - code


async def until_stopped(ready: Callable[[], None]) -> None:
    """Wait until a signal asks this process to end. `ready` is called as soon as such a signal would be caught."""
    stopped = asyncio.Event()
    with _catching_stop_signals(lambda _: stopped.set()):
        ready()
        await stopped.wait()


async def _forward_signals(received: asyncio.Queue[int], child: asyncio.subprocess.Process) -> None:
    """Send each signal from the queue to the child, except a Ctrl-C that the terminal has sent it already."""
    while number := await received.get():
        if number != signal.SIGINT or not _in_foreground():  # a terminal sends Ctrl-C to the child itself
            with contextlib.suppress(ProcessLookupError):
                child.send_signal(number)


@contextlib.contextmanager
def _catching_stop_signals(handle: Callable[[int], None]) -> Iterator[None]:
    """Within the block, call `handle` for each signal that asks a program to end.

    A signal that is ignored, as under nohup, stays ignored.
    """
    loop = asyncio.get_running_loop()
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT") if hasattr(signal, name)]
    with contextlib.ExitStack() as undo:
        for number in numbers:
            if (before := signal.getsignal(number)) is signal.SIG_IGN:
                continue
            undo.callback(signal.signal, number, before)
            if sys.platform == "win32":
                signal.signal(number, lambda caught, _: loop.call_soon_threadsafe(handle, caught))
            else:
                loop.add_signal_handler(number, handle, number)
                undo.callback(loop.remove_signal_handler, number)
        yield


def _in_foreground() -> bool:
    """Return True if this process is in its terminal's foreground, where Ctrl-C reaches its child too."""
    if sys.platform == "win32":
        return True
    try:
        with Path("/dev/tty").open("rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
