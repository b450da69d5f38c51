"""The client against frozen, crashing, older and faulty brokers."""

import contextlib
import json
import os
import queue
import signal
import socketserver
import threading
from pathlib import Path

import pytest

import offstage
from world import PATIENCE, await_no_leases, in_thread, refused, script, status, tags, until

MODERN = ["watch", "priority", "restart"]


@pytest.fixture
def fake(home):
    """Return a function that serves a pipe with `answer`, which returns the lines to send, or None to hang up."""
    with contextlib.ExitStack() as stack:

        def serve(answer, features=(), protocol=1):
            class Handler(socketserver.StreamRequestHandler):
                def handle(self):
                    with contextlib.suppress(ConnectionError):
                        for request in map(json.loads, self.rfile):
                            if request["op"] in ("hello", "watch", "ping"):
                                lines = [ok(request, protocol=protocol, version="0.1", pid=1, features=features)]
                            elif (lines := answer(request)) is None:
                                return
                            self.wfile.writelines(lines)

            os.environ["OFFSTAGE_PIPE"] = os.path.join(home, "fake")
            server = socketserver.ThreadingUnixStreamServer(os.environ["OFFSTAGE_PIPE"], Handler)
            server.daemon_threads = True
            stack.enter_context(server)
            stack.callback(server.shutdown)
            in_thread(server.serve_forever, poll_interval=0.01)

        yield serve


def line(**message):
    return json.dumps(message, ensure_ascii=False).encode() + b"\n"


def ok(request, **fields):
    return line(id=request["id"], ok=True, **fields)


def has_stopped(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a thread was exiting
        return all(") T " in (thread / "stat").read_text() for thread in Path(f"/proc/{pid}/task").iterdir())
    return False


@contextlib.contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        until("the process to stop", lambda: has_stopped(pid))
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_frozen_broker_fails_what_waits_for_it_and_keeps_its_leases():
    with offstage.connect() as broker:
        broker.lease(tag="kept", desktop=False)
        with frozen(broker.hello["pid"]):
            attempts = [in_thread(broker.lease, tag="late", desktop=False), in_thread(broker.status), in_thread(offstage.connect)]
            for attempt in attempts:
                with refused("no-answer", r"has not answered for \d+ s.*offstage stop --force"):
                    attempt.result(PATIENCE)
        broker.status()  # the broker has now read the late request
        until("the late grant to be given back", lambda: tags() == ["kept"])


def test_waits_keep_their_order_when_the_broker_is_killed(configure):
    configure("max = 1")
    blocker = offstage.lease(desktop=False)
    source = "offstage.lease(tag='first', desktop=False, on_wait=print); sys.stdin.read()"
    with script(source) as first:
        assert "first" in first.stdout.readline()
        reasons = queue.Queue()
        second = in_thread(offstage.lease, tag="second", desktop=False, on_wait=reasons.put)
        reasons.get(timeout=PATIENCE)
        with script("sys.stdin.read()") as holder:
            assert blocker.hand_to(holder.pid)
            with frozen(first.pid):  # so that the second asks again first
                os.kill(status()["broker"]["pid"], signal.SIGKILL)
                reasons.get(timeout=PATIENCE)
            until("both to queue again", lambda: len(status()["waiters"]) == 2)
            assert [waiter["tag"] for waiter in status()["waiters"]] == ["first", "second"]
    second.result(PATIENCE).release()
    await_no_leases()


def test_ctrl_c_withdraws_a_request(configure):
    configure("max = 1")
    offstage.lease(desktop=False)
    source = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            offstage.lease(on_wait=print)
        except KeyboardInterrupt:
            sys.stdin.read()
    """
    with script(source) as waiter:
        assert "waiting" in waiter.stdout.readline()
        waiter.send_signal(signal.SIGINT)
        until("the request to be withdrawn", lambda: not status()["waiters"])
        assert waiter.poll() is None


def test_a_grant_that_crosses_its_withdrawal_is_given_back(fake):
    cancel, released = threading.Event(), queue.Queue()

    def answer(request):
        if request["op"] == "cancel":
            return [line(id=request["request"], ok=True, lease=7)]
        cancel.set() if request["op"] == "lease" else released.put(request)
        return []

    fake(answer)
    with refused("cancelled"):
        offstage.lease(cancel=cancel)
    assert released.get(timeout=PATIENCE).items() >= {"op": "release", "lease": 7}.items()


def test_an_older_broker_serves_what_it_can_and_is_not_asked_for_the_rest(fake):
    fake(lambda request: [ok(request, lease=1, slot=1, desktop="tbpool-1", port=48000)])
    lease = offstage.lease(port=True, wm=False, browser=None)
    assert (lease.ports, lease.env) == ([48000], {})
    for name, value in {"ports": 2, "desktop": False, "browser": {}, "wait_ms": 5}.items():
        with refused("unsupported", f"version 0.1. does not know of {name}; .*offstage stop"):
            offstage.lease(**{name: value})


@pytest.mark.parametrize(("features", "tries"), [(MODERN, 11), ([], 1)])
def test_a_request_goes_to_ten_more_brokers_at_most_and_never_again_to_tbbroker(fake, features, tries):
    requests = []
    fake(requests.append, features)
    with refused("lost"):
        offstage.lease(wait_ms=60_000 if features else None)
    assert len(requests) == tries
    assert not features or requests[-1]["wait_ms"] < 60_000


def test_a_reply_may_come_in_pieces_and_after_lines_that_are_for_nobody(fake):
    fake(lambda request: [b"null\n", line(id=99, ok=True), *(bytes([byte]) for byte in ok(request, lease=1, desktop="é"))])
    assert offstage.lease().desktop == "é"


def test_another_protocol_is_refused(fake):
    fake(None, protocol=2)
    with refused("unsupported", "speaks protocol 2"):
        offstage.connect()


@pytest.mark.parametrize(
    ("reply", "code"), [(b"HTTP/1.1 400\n", "unsupported"), (line(ok=False, error="unavailable", message="no"), "unavailable")]
)
def test_a_connection_ends_with_its_cause(fake, reply, code):
    fake(lambda _: [reply])
    with offstage.connect() as broker, refused(code):
        broker.status()


def test_another_users_socket_is_refused(fake, monkeypatch):
    fake(None)
    other = os.geteuid() + 1
    monkeypatch.setattr(os, "geteuid", lambda: other)
    with refused("unauthorized", "belongs to another user"):
        offstage.connect()
