import sys
from pathlib import Path

import pytest

from acmctl.base.folders import proxies_folder
from tests.live.proxy.test_launch import NOWHERE, posix, started


@pytest.fixture(autouse=True)
def plain_shell(monkeypatch):
    for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "CLAUDECODE"):
        monkeypatch.delenv(name, raising=False)


@posix
def test_status_finds_your_running_proxies_and_forgets_those_that_ended(acmctl, monkeypatch):
    with started("--port", "0") as one, started("--port", "0", "--shadow") as other:
        try:
            assert all("Remote Control" in proxy.stderr.readline() for proxy in (one, other))
            rows = acmctl("status", "--json").rows
            assert sorted((row["shadow"], row["folder"]) for row in rows) == [(x, str(Path.cwd())) for x in (0, 1)]
            assert acmctl("status").out.count(f"{Path.cwd()} (http://127.0.0.1:") == 2
            with monkeypatch.context() as inside:
                inside.setenv("CLAUDECODE", "1")
                assert acmctl("status").code == 2
        finally:
            one.terminate()
            other.kill()
    assert len(list(proxies_folder().iterdir())) == 1
    assert acmctl("status").code == 2 and not any(proxies_folder().iterdir())


@posix
@pytest.mark.parametrize(("name", "told"), [("claude", True), ("codex", False)])
def test_claude_codes_user_is_told_what_the_proxy_turns_off(acmctl, name, told):
    Path(name).write_text(f"#!{sys.executable}\nimport sys; print('started', file=sys.stderr)")
    Path(name).chmod(0o700)
    before, _ = acmctl("proxy", "--upstream", NOWHERE, "--", f"./{name}").err.split("started\n")
    assert ("server-managed settings" in before, "Remote Control" in before) == (told, told)
