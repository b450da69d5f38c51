"""The client against a real broker. These tests run on Windows too."""

import json
import math
import os
import pickle
import queue
import subprocess
import sys
import threading
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

import offstage
from world import PATIENCE, PORTS, await_no_leases, command, in_thread, linux_only, png_size, refused, script, status, tags, until


def test_a_lease_lasts_for_its_with_block():
    with offstage.lease(tag="é\nx", ports=2, name="editor") as lease:
        assert (lease.slot, lease.port, len(lease.ports)) == (1, lease.ports[0], 2)
        assert set(lease.ports) <= set(PORTS)
        assert lease.desktop and lease.browser is None
        assert lease.environ()["OFFSTAGE_LEASE"] == str(lease.id)
        [listed] = status()["leases"]
        assert (listed["lease"], listed["name"], listed["folder"]) == (lease.id, "editor", os.getcwd())
    assert tags() == []
    lease.release()


def test_a_refusal_has_a_code_and_costs_no_lease():
    with offstage.connect(args=["--max", "1"]) as broker, broker.lease(tag="first", desktop=False):
        for code, match, options in [
            ("full", None, {}),
            ("wait-timeout", None, {"wait_ms": 1}),
            ("bad-request", 'no option "prots"; there are tag,', {"prots": 1}),
            ("bad-request", 'no option "browser.head"', {"browser": {"head": True}}),
            ("bad-request", "port must be True or False", {"port": 8080}),
            ("bad-request", "browser must be True or a dict", {"browser": "firefox"}),
            ("bad-request", 'give it as browser={"headless"', {"headless": True}),
            ("bad-request", "wait_ms cannot be inf", {"wait_ms": math.inf}),
            ("bad-request", "browser.profile cannot be .*Path", {"browser": {"profile": Path("work")}}),
            ("too-long", None, {"tag": "x" * 70_000}),
        ]:
            with refused(code, match):
                broker.lease(**options)
        with refused("unknown-op"):
            broker.request("dance")
        with pytest.raises(ValueError, match="JSON"):
            broker.request("hold", pid=math.nan)
        assert tags() == ["first"]
    copy = pickle.loads(pickle.dumps(offstage.BrokerError("full", "no room")))
    assert (copy.code, str(copy)) == ("full", "no room")


def test_a_waiting_request_says_why_holds_up_nothing_and_can_be_withdrawn():
    with offstage.connect(args=["--max", "1"]) as broker:
        first, reasons, cancel = broker.lease(tag="first", desktop=False), queue.Queue(), threading.Event()
        withdrawn = in_thread(broker.lease, tag="second", desktop=False, wait=True, cancel=cancel, on_wait=reasons.put)
        assert "second" in reasons.get(timeout=PATIENCE)
        patient = in_thread(offstage.lease, tag="third", desktop=False, on_wait=reasons.put)
        assert "third" in reasons.get(timeout=PATIENCE)
        cancel.set()
        with refused("cancelled"):
            withdrawn.result(PATIENCE)
        assert [waiter["tag"] for waiter in broker.status()["waiters"]] == ["third"]
        first.release()
        assert patient.result(PATIENCE).slot == 1


def test_closing_ends_leases_and_waits_and_is_no_loss():
    losses = []
    with offstage.connect(args=["--max", "1"]) as broker:
        broker.on_lost = losses.append
        broker.lease(desktop=False, on_lost=losses.append)
        waiting = in_thread(broker.lease, wait=True)
        until("the request to queue", lambda: broker.status()["waiters"])
    with refused("lost", "closed"):
        waiting.result(PATIENCE)
    await_no_leases()
    assert losses == []


def test_a_wait_and_a_held_lease_outlast_a_restart_but_not_a_stop(configure):
    configure("max = 2")
    losses, reasons = queue.Queue(), queue.Queue()
    with script("sys.stdin.read()") as holder:
        assert offstage.lease(tag="held", desktop=False, on_lost=losses.put).hand_to(holder.pid)
        offstage.lease(tag="connected", desktop=False, on_lost=losses.put)
        first = in_thread(offstage.lease, tag="first", desktop=False, on_wait=reasons.put)
        reasons.get(timeout=PATIENCE)
        command("offstage", "restart")
        assert losses.get(timeout=PATIENCE).code == "lost"
        first.result(PATIENCE)
        assert sorted(tags()) == ["first", "held"]
        assert losses.empty()

        second = in_thread(offstage.lease)
        until("the request to queue", lambda: status()["waiters"])
        command("offstage", "stop")
        with refused("lost", "stopped"):
            second.result(PATIENCE)
        with refused("no-broker"):
            offstage.connect(start=False)


def test_a_lease_ends_with_its_process_unless_it_is_handed_on():
    with script("sys.stdin.read()") as holder:
        source = f"offstage.lease(desktop=False); offstage.lease(tag='handed', desktop=False).hand_to({holder.pid})"
        with script(source) as taker:
            assert taker.wait(PATIENCE) == 0
        until("only the handed lease to remain", lambda: tags() == ["handed"])
    await_no_leases()
    assert not offstage.lease(desktop=False).hand_to(holder.pid)
    assert tags() == []


def test_clients_that_start_the_broker_at_once_get_the_same_one():
    brokers = [attempt.result(PATIENCE) for attempt in [in_thread(offstage.connect, client="eager") for _ in range(3)]]
    now = status()
    assert {broker.hello["pid"] for broker in brokers} == {now["broker"]["pid"]}
    assert now["broker"]["automatic"]
    assert [connection["client"] for connection in now["connections"]].count("eager") == 3
    for broker in brokers:
        broker.close()


def test_a_broker_that_cannot_be_started_is_explained():
    with refused("no-broker", "missing was not found; install offstage"):
        offstage.connect(exe="missing")
    with refused("no-broker", "cannot start the broker: .*max"):
        offstage.connect(args=["--max", "many"])


@linux_only
def test_a_home_may_be_too_long_for_a_sockets_address(home):
    os.environ["OFFSTAGE_HOME"] = os.path.join(home, "long" * 30)
    with offstage.connect() as broker:
        assert broker.status()["broker"]["pipe"] == command("offstaged", "pipe").strip()
        broker.stop()


@linux_only
def test_a_forked_child_neither_keeps_nor_releases_its_parents_lease():
    source = """
        lease = offstage.lease(tag="parent", desktop=False)
        if os.fork() == 0:
            lease.release()
            offstage.lease(tag="child", desktop=False)
            print("ready")
        sys.stdin.read()
    """
    with script(source) as parent:
        assert parent.stdout.readline() == "ready\n"
        assert tags() == ["parent", "child"]
        parent.kill()
        until("the parent's lease to end", lambda: tags() == ["child"])


@linux_only
@pytest.mark.parametrize("given", [{}, {"WAYLAND_DISPLAY": "w", "QT_QPA_PLATFORM": "wayland;offscreen", "SWAYSOCK": "s"}])
def test_a_program_gets_the_variables_that_offstage_run_would_give_it(given, home):
    os.environ.update(given, XDG_RUNTIME_DIR=home, SDL_VIDEODRIVER="kmsdrm", GDK_BACKEND="broadway")
    # Readline adds variables that os.environ does not know of, so the environment is passed explicitly.
    output = subprocess.check_output(["offstage", "run", "--", "env", "-0"], env=os.environ, text=True)
    theirs = dict(line.split("=", 1) for line in output.split("\0") if line)
    with offstage.lease(screen="640x480") as lease:
        ours = lease.environ()
        assert "640x480 pixels" in subprocess.check_output(["xdpyinfo"], env=ours, text=True)
        assert png_size(lease.screenshot()) == (640, 480)

    def general(variables):
        """Leave out the values that differ between two leases."""
        own = {name for name, value in lease.env.items() if any(map(str.isdigit, value)) or "/" in value}
        own -= {"OFFSTAGE_USER_XDG_RUNTIME_DIR", "XDG_SESSION_TYPE", "CLUTTER_BACKEND", "SDL_VIDEODRIVER", "GDK_BACKEND"}
        return {name: name in own or value for name, value in variables.items() if not name.startswith("OFFSTAGE_TREE_")}

    assert general(ours) == general(theirs)


@linux_only
def test_a_wayland_desktop_takes_the_place_of_the_users_compositor():
    os.environ.update(WAYLAND_DISPLAY="w", WAYLAND_SOCKET="9", SWAYSOCK="s", GDK_BACKEND="x11", QT_QPA_PLATFORM="offscreen")
    with offstage.lease(desktop_kind="wayland", screen="640x480", scale=2) as lease:
        ours = lease.environ()
        assert [ours.get(name) for name in ("WAYLAND_SOCKET", "GDK_BACKEND", "QT_QPA_PLATFORM")] == [
            None,
            "wayland,x11",
            "offscreen",
        ]
        assert json.loads(subprocess.check_output(["swaymsg", "-t", "get_outputs"], env=ours))[0]["scale"] == 2
        assert png_size(lease.screenshot()) == (640, 480)


@linux_only
def test_a_browser_follows_this_process_and_its_url_bypasses_the_proxy():
    status()  # start the broker first, so that it cannot inherit the time zone
    os.environ.update(TZ="/usr/share/zoneinfo/Asia/Tokyo", http_proxy="http://127.0.0.1:9", no_proxy="example.test")
    with offstage.lease_browser(profile="work", headless=True) as lease:

        def call(method, path):
            with urllib.request.build_opener().open(urllib.request.Request(lease.browser.cdp_url + path, method=method)) as reply:
                return json.load(reply)

        page = "data:text/html,<script>document.title='zone:'+Intl.DateTimeFormat().resolvedOptions().timeZone</script>"
        call("PUT", "/json/new?" + urllib.parse.quote(page))
        titles = until(
            "the page", lambda: [tab["title"] for tab in call("GET", "/json/list") if tab["title"].startswith("zone:")]
        )
        assert titles == ["zone:Asia/Tokyo"]
        assert lease.env["no_proxy"] == os.environ["no_proxy"] == "example.test,127.0.0.1"
        assert [(browser["profile"], browser["headless"]) for browser in status()["surfaces"]] == [("work", True)]
        assert lease.slot == 0
        assert lease.browser.cdp_url not in repr(lease)


def test_a_folder_has_the_stable_ports_that_offstage_run_gives_it():
    script = "import os; print(os.environ['DB'], os.environ['WEB'])"
    flags = ["--no-desktop", "--stable-ports", "--port", "WEB", "--port", "DB"]
    run = ["offstage", "run", *flags, "--", sys.executable, "-c", script]
    theirs = [int(port) for port in subprocess.check_output(run, env=os.environ).split()]
    with offstage.lease(desktop=False, stable_ports=("DB", "WEB")) as lease:
        assert list(lease.ports) == theirs
    with pytest.raises(offstage.BrokerError, match="stable_ports must be a list of strings"):
        offstage.lease(stable_ports="WEB")
