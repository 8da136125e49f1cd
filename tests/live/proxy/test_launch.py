import json
import os
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from acmctl.base import extras
from acmctl.base.errors import AcmError
from acmctl.base.folders import recordings_folder
from acmctl.live.proxy.clients import client_of
from acmctl.live.proxy.conversations import Conversations
from acmctl.live.proxy.routes import route_of
from acmctl.policy import load_policy
from tests.live.upstream import Upstream, in_thread, violation

NOWHERE, PROXY = "http://127.0.0.1:9", "http://127.0.0.1:7"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

ASKS = """
import json, os, sys, urllib.request
for messages in json.load(open("histories.json")):
    body = json.dumps({"model": "m", "messages": messages}).encode()
    urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
print("child ends", file=sys.stderr)
"""


def behind(acmctl, code, *options, upstream=NOWHERE):
    return acmctl("proxy", "--upstream", upstream, *options, "--", sys.executable, "-c", code)


def started(*arguments):
    command = [sys.executable, "-m", "acmctl", "proxy", "--upstream", NOWHERE, *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True)


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def test_the_exit_code_is_passed_on_with_a_warning_if_no_request_came(acmctl):
    done = behind(acmctl, "raise SystemExit(7)")
    assert done.code == 7
    assert "warning: no request came" in done.err


def test_warnings_and_savings_wait_until_the_child_ends(acmctl):
    long = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}. " + "word " * 40} for n in range(81)]
    too_big = {"role": "user", "content": "rule " * 3000}
    Path("histories.json").write_text(json.dumps([long, [too_big]]))
    with in_thread(Upstream().listening()) as mock:
        done = behind(acmctl, ASKS, "--budget", "2k", upstream=mock.url)
    first, *_, last = done.err.splitlines()
    assert (done.code, done.out, first) == (0, "", "child ends")
    assert last.startswith("2 requests, ")
    assert last.endswith("% saved.")
    assert "tokens saved overstate cost saved" in done.err
    assert mock.seen[0].body["messages"] != long


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_reaches_the_child(name):
    number = getattr(signal, name)
    if signal.getsignal(number) is signal.SIG_IGN:
        pytest.skip("the signal is ignored here, and so in children")
    code = f"import signal, time; signal.signal({number:d}, signal.SIG_DFL); print(flush=True); time.sleep(20)"
    with started("--", sys.executable, "-c", code) as proxy:
        proxy.stdout.readline()
        proxy.send_signal(number)
        assert proxy.wait(30) == 128 + number


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_alone_it_ends_cleanly_on_a_signal(name):
    if signal.getsignal(getattr(signal, name)) is signal.SIG_IGN:
        pytest.skip("the signal is ignored here, and so in children")
    with started("--port", "0") as proxy:
        assert proxy.stderr.readline().startswith("Listening on http://127.0.0.1:")
        proxy.send_signal(getattr(signal, name))
        assert proxy.communicate(timeout=30) == ("", "0 requests, none with a history to compact.\n")
        assert proxy.returncode == 0


def test_a_port_in_use_is_refused_before_the_child_starts(acmctl):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = behind(acmctl, "print('ran')", "--port", taken.getsockname()[1])
    assert (done.code, done.out) == (2, "")
    assert "--port 0" in done.err


def test_a_missing_command_is_refused(acmctl):
    done = acmctl("proxy", "--upstream", NOWHERE, "--", "no-such-agent")
    assert done.code == 2
    assert "no-such-agent: no such command. Install it" in done.err


def test_a_missing_extra_is_refused(acmctl, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    done = behind(acmctl, "pass")
    assert done.code == 2
    assert "'.[proxy]'" in done.err


@pytest.mark.parametrize(("host", "warned"), [("0.0.0.0", True), ("localhost", False), ("::1", False)])
def test_a_host_other_than_loopback_gets_a_warning(acmctl, monkeypatch, host, warned):
    def refuse(*_):
        raise AcmError("not listening in a test")

    monkeypatch.setattr("acmctl.live.proxy.server.Proxy.listening", refuse)
    assert ("is not loopback" in behind(acmctl, "pass", "--host", host).err) == warned


@pytest.mark.usefixtures("acmctl")
def test_claude_codes_settings_beat_the_environment_and_are_left_alone(tmp_path):
    file, text = Path.home() / ".claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": NOWHERE}})
    write(file, text)
    own = json.dumps({"model": "m", "env": {"KEY": "secret"}})
    client = client_of(["claude", "-p", "hi", "--settings", own], {"ANTHROPIC_BASE_URL": "http://127.0.0.1:8"})
    option, path, *rest = client.arguments_for_proxy(PROXY, tmp_path)
    assert (client.upstreams().anthropic, option, rest) == (NOWHERE, "--settings", ["-p", "hi"])
    variables = {"KEY": "secret", "ANTHROPIC_BASE_URL": PROXY, "ENABLE_TOOL_SEARCH": "true"}
    assert json.loads(Path(path).read_text()) == {"model": "m", "env": variables}
    assert file.read_text() == text


@pytest.mark.usefixtures("acmctl")
@pytest.mark.parametrize("in_settings", [False, True])
def test_the_users_choice_of_tool_search_stands(tmp_path, in_settings):
    choice = {"ENABLE_TOOL_SEARCH": "false"}
    write(Path.home() / ".claude/settings.json", json.dumps({"env": choice if in_settings else {}}))
    _, path, *_ = client_of(["claude"], {} if in_settings else choice).arguments_for_proxy(PROXY, tmp_path)
    assert "ENABLE_TOOL_SEARCH" not in Path(path).read_text()


@pytest.mark.usefixtures("acmctl")
@pytest.mark.parametrize("cloud", ["BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD"])
def test_a_cloud_that_passes_the_proxy_by_gets_a_warning(cloud):
    name = f"CLAUDE_CODE_USE_{cloud}"
    assert client_of(["claude"], {name: "1"}).obstacles() == [f"{name} is set, so Claude Code will not use the proxy"]
    assert not client_of(["claude"], {name: "0"}).obstacles()


@pytest.mark.usefixtures("acmctl")
def test_a_project_cannot_choose_where_the_key_goes():
    write(Path(".claude/settings.json"), json.dumps({"env": {"ANTHROPIC_BASE_URL": NOWHERE}}))
    with pytest.raises(AcmError, match="pass that URL as --upstream"):
        client_of(["claude"], {}).upstreams()


def test_codex_is_pointed_after_the_users_own_options(tmp_path):
    write(tmp_path / "config.toml", f'[model_providers.own]\nbase_url = "{NOWHERE}/v1"')
    client = client_of(["codex", "exec", "-c", "model_provider=own", "hi"], {"CODEX_HOME": os.fspath(tmp_path)})
    ours = f'model_providers.own.base_url="{PROXY}/v1"'
    assert client.arguments_for_proxy(PROXY, tmp_path) == ["exec", "-c", "model_provider=own", "-c", ours, "hi"]
    assert (client.upstreams().openai, client.obstacles()) == (f"{NOWHERE}/v1", [])


def ask(acmctl, system_words, *options):
    """One request of some 70,000 tokens, above a system text."""
    turns = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}. " + "word " * 1700} for n in range(41)]
    Path("histories.json").write_text(json.dumps([[{"role": "system", "content": "rule " * system_words}, *turns]]))
    with in_thread(Upstream().listening()) as mock:
        return behind(acmctl, ASKS, *options, upstream=mock.url), mock.seen[0]


@pytest.mark.parametrize(
    ("system", "options", "cut"),
    [(100, [], True), (100, ["-b", "+75k"], False), (30_000, ["-b", "+75k"], False), (30_000, ["-b", "+60k"], True)],
)
def test_a_plus_budget_is_room_above_the_system_text(acmctl, system, options, cut):
    done, seen = ask(acmctl, system, *options)
    assert (b"[acm " in seen.raw, "too little room" in done.err) == (cut, False)


def test_the_default_budget_rises_and_a_fixed_one_warns_at_once_and_claims_no_saving(acmctl):
    done, seen = ask(acmctl, 70_000)
    assert seen.body["messages"][0]["content"] == "rule " * 70_000 and "% saved" in done.err
    done, _ = ask(acmctl, 60_000, "--budget", "64k")
    assert done.err.index("too little room to work: pass --budget +48k") < done.err.index("child ends")
    assert "no saving is claimed" in done.err and "saved" not in done.err


@pytest.mark.parametrize(("options", "kept"), [([], 1), (["--no-record"], 0), (["--shadow"], 0)])
def test_a_command_is_recorded_unless_the_user_declines(acmctl, options, kept):
    ask(acmctl, 10, *options)
    assert len(list(recordings_folder().glob("*/*.recall.txt"))) == kept


@pytest.mark.usefixtures("acmctl")
def test_claude_code_may_read_the_recordings_text_beside_what_the_user_allows(tmp_path):
    client = client_of(["claude", "--settings", '{"permissions": {"allow": ["Bash(ls)"], "deny": ["Edit"]}}'], {})
    client.let_read(Path("/a [b]/*.recall.txt"))
    permissions = json.loads(Path(client.arguments_for_proxy(PROXY, tmp_path)[1]).read_text())["permissions"]
    assert permissions == {"allow": ["Bash(ls)", r"Read(//a \[b\]/*.recall.txt)"], "deny": ["Edit"]}


SESSION = "0b5e55ed-0000-4000-8000-000000000001"
AS_AGENT = f"""#!{sys.executable}
import json, os, sys, urllib.request
body = json.dumps(dict(model="m", messages=[dict(role="user", content="hi")])).encode()
headers = dict([(os.environ["HEADER"], "{SESSION}")])
urllib.request.urlopen(urllib.request.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body, headers)).read()
print(json.dumps([os.environ["ACMCTL_RECORD"], *sys.argv[-2:]]))
"""


@posix
@pytest.mark.parametrize(
    ("name", "header", "file", "word"),
    [
        ("claude", "X-Claude-Code-Session-Id", f".claude/projects/p/{SESSION}.jsonl", "--resume"),
        ("codex", "session-id", f".codex/sessions/2026/01/01/rollout-1-{SESSION}.jsonl", "resume"),
    ],
)
def test_the_printed_command_resumes_with_the_same_recording_and_names_no_deleted_file(
    acmctl, monkeypatch, name, header, file, word
):
    write(Path.home() / file, "")
    write(program := Path(name).absolute(), AS_AGENT)
    program.chmod(0o700)
    monkeypatch.setenv("HEADER", header)
    with in_thread(Upstream().listening()) as mock:
        first = acmctl("proxy", "-b", "+9k", "--upstream", mock.url, "--", program)
        again, copy = (shlex.split(line) for line in first.err.splitlines() if line.startswith("  acmctl"))
        assert acmctl(*again[1:]).rows == [[first.rows[0][0], word, SESSION]]
    assert "--budget=+9k" in again and "--settings" not in again
    assert copy == ["acmctl", "compact", str(Path.home() / file), "--new-session"]


def as_claude_code_sends(step):
    """The billing block differs each time, and a lone text is a block only while it carries the cache mark."""
    messages = [{"role": "user", "content": "Count."}]
    for n in range(step):
        rows = "\n".join(f"step {n} row {row}" for row in range(30))
        messages += [{"role": "assistant", "content": rows}, {"role": "user", "content": f"Go on after {n}."}]
    messages[-1]["content"] = [
        {"type": "text", "text": messages[-1]["content"], "cache_control": {"type": "ephemeral"}}
    ]
    billing = f"x-anthropic-billing-header: cc_version=2.1; cch={7**step:x};"
    system = [{"type": "text", "text": text} for text in (billing, "Be brief.")]
    return {"model": "claude-x", "system": system, "messages": messages}


def test_what_claude_code_changes_in_every_request_starts_nothing_afresh():
    def fresh():
        return Conversations(4000, load_policy(None).compact, "auto")

    route, running, compactions = route_of("POST", "/v1/messages"), fresh(), 0
    for step in range(30):
        request = as_claude_code_sends(step)
        prepared = running.prepare(route, json.dumps(request).encode())
        compactions += prepared.compacted
        unbilled = fresh().prepare(route, json.dumps({**request, "system": request["system"][1:]}).encode())
        assert (prepared.before, prepared.after) == (unbilled.before, unbilled.after)
        if prepared.body:
            sent = json.loads(prepared.body)
            assert sent == {**json.loads(unbilled.body), "system": request["system"]}
            assert not violation("/v1/messages", sent)
    assert 2 <= compactions <= 10
