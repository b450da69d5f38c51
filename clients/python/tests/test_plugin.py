"""The plugin in a real pytest, with pytest-xdist, Qt and Selenium, and without pytest-xvfb."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from PyQt5.QtGui import QImage

import offstage
from world import PATIENCE, await_no_leases, png_size, refused, run_pytest

QT_AT_IMPORT = "from PyQt5.QtWidgets import QApplication\napp = QApplication([])"


def screenshots(result, subject):
    return re.findall(rf"^screenshot of the {subject}: (.*)$", result.stdout.str(), re.MULTILINE)


def colour(path):
    return QImage(path).pixelColor(50, 50).name()


def test_the_wheel_is_what_is_tested():
    assert list(Path(offstage.__file__).parent.parent.glob("offstage-*.dist-info"))


def test_each_worker_has_a_desktop_before_conftest_and_a_failure_shows_it(pytester):
    pytester.makeconftest(QT_AT_IMPORT)
    pytester.makepyfile("""
        import os, time
        from pathlib import Path
        from PyQt5.QtTest import QTest
        from PyQt5.QtWidgets import QWidget
        from conftest import app

        def test_window(worker_id, offstage_port):
            window = QWidget(styleSheet="background: " + {"gw0": "#ff0000", "gw1": "#0000ff"}[worker_id])
            window.setGeometry(0, 0, 100, 100)
            window.show()
            while app.primaryScreen().grabWindow(0).toImage().pixelColor(50, 50).name() not in ("#ff0000", "#0000ff"):
                QTest.qWait(10)
            Path(f"seen {os.environ['DISPLAY']} {offstage_port}").touch()
            while len(list(Path().glob("seen *"))) < 2:
                time.sleep(0.01)
            assert False
    """)
    result = run_pytest(pytester, "--offstage", "-n2", "--dist=each", "--offstage-screenshots=a/b", "--junitxml=x.xml", failed=2)
    _, displays, ports = zip(*(path.name.split() for path in pytester.path.glob("seen *")))
    assert len(set(displays)) == len(set(ports)) == 2
    paths = screenshots(result, "desktop")
    assert sorted(map(colour, paths)) == ["#0000ff", "#ff0000"]
    assert {Path(path).parent for path in paths} == {pytester.path / "a/b"}
    assert f'name="offstage_screenshot" value="{paths[0]}"' in (pytester.path / "x.xml").read_text()
    assert "X11 connection broke" not in result.stderr.str()
    await_no_leases()


def test_a_marker_asks_for_firefox_and_a_failure_shows_its_page(pytester):
    pytester.makepyfile("""
        import json, socket, pytest

        @pytest.mark.offstage(browser={"engine": "firefox", "headless": True, "screen": "500x400"})
        def test_page(offstage_browser):
            assert offstage_browser.bidi_url.startswith("ws://") and not offstage_browser.cdp_url
            stream = socket.create_connection(("127.0.0.1", offstage_browser.marionette_port)).makefile("rwb")
            for n, command in enumerate([("NewSession", {}), ("Navigate", {"url": "data:text/html,<body bgcolor=lime>"})]):
                text = json.dumps([0, n, "WebDriver:" + command[0], command[1]])
                stream.write(f"{len(text)}:{text}".encode())
                stream.flush()
                received = b""
                while f"[1,{n},null".encode() not in received:
                    received += stream.read1() or pytest.fail(str(received))
            assert False
    """)
    result = run_pytest(pytester, failed=1)
    assert list(map(colour, screenshots(result, "browser"))) == ["#00ff00"]
    assert "ws://127" not in result.stdout.str()
    await_no_leases()


def test_the_recipe_passes_and_a_failure_shows_the_page(pytester):
    section = (Path(__file__).parent.parent / "recipes.md").read_text().split("\n## pytest\n")[1]
    source, command = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    failing = source.replace("assert driver.title", "driver.get('data:text/html,<body bgcolor=lime>'); assert driver.title")
    pytester.makepyfile(test_site=source, test_failing=failing)
    result = run_pytest(pytester, *shlex.split(command)[1:], "--show-capture=no", passed=1, failed=1)
    assert list(map(colour, screenshots(result, "browser"))) == ["#00ff00"]
    assert "cdp_url" not in result.stdout.str()
    await_no_leases()


def test_the_fixtures_need_no_flag_share_one_slot_and_leave_nothing(pytester, configure):
    configure("max = 1")
    pytester.makepyfile("""
        import json, os, subprocess, pytest, offstage

        def windows():
            return subprocess.check_output(["xwininfo", "-root", "-tree"], text=True)

        @pytest.mark.offstage(screen="640x480", ports=2)
        @pytest.mark.parametrize("text", ["long/" * 100])
        def test_leaves_a_window(offstage_desktop, offstage_port, text):
            assert offstage_desktop.ports[0] == offstage_port and len(offstage_desktop.ports) == 2
            subprocess.Popen(["xterm", "-T", "left behind"])
            while "left behind" not in windows():
                pass
            pytest.fail("on purpose")

        @pytest.mark.offstage(desktop_kind="wayland", scale=2)
        def test_wayland(offstage_desktop):
            [output] = json.loads(subprocess.check_output(["swaymsg", "-t", "get_outputs"]))
            assert (output["current_mode"]["width"], output["scale"]) == (800, 2)

        @pytest.mark.no_xvfb
        @pytest.mark.offstage(desktop_kind="wayland", scale=2)
        def test_has_no_desktop(offstage_port):
            assert "DISPLAY" not in os.environ
            assert [lease["desktop"] for lease in offstage.connect().status()["leases"]] == [""]

        @pytest.mark.offstage(prots=2)
        def test_misspelt(offstage_port):
            pass

        @pytest.mark.offstage("640x480")
        def test_unnamed(offstage_desktop):
            pass

        def test_opens_it_itself(offstage_desktop):
            assert "left behind" not in windows()
            global app
            from PyQt5.QtWidgets import QApplication
            app = QApplication([])

        def test_is_still_connected():
            assert app.primaryScreen().grabWindow(0).width() == 800
    """)
    result = run_pytest(pytester, "--strict-markers", passed=4, failed=1, errors=2, warnings=1)
    [picture] = map(Path, screenshots(result, "desktop"))
    assert png_size(picture.read_bytes()) == (640, 480)
    assert "test_leaves_a_window-long-" in picture.name
    result.stdout.fnmatch_lines(["offstage: the marker takes only keyword arguments*"])
    result.stdout.fnmatch_lines(['offstage: there is no option "prots"*', "*that desktop is kept until pytest exits*"])
    await_no_leases()


def test_a_run_that_has_too_few_slots_fails_instead_of_hanging(pytester, configure):
    configure("max = 1")
    pytester.makepyfile("def test_port(offstage_port): pass\ndef test_plain(): pass")
    result = run_pytest(pytester, "--offstage", "-n2")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*this run needs 2 desktops, but the broker has 1 slots*"])

    result = run_pytest(pytester, "--offstage", "-n1", passed=1, errors=1)
    result.stdout.fnmatch_lines(["offstage: the workers' desktops take every slot*"])

    with offstage.lease(tag="rival", desktop=False):
        result = run_pytest(pytester, "--offstage", "-o", "offstage_wait=0.01")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*offstage: cannot get a desktop: *"])


def test_the_desktop_survives_a_restart_and_serves_a_second_run_in_the_process(pytester):
    pytester.makeconftest(QT_AT_IMPORT)
    pytester.makepyfile("""
        import os, subprocess
        from conftest import app

        def test_restart():
            subprocess.run(["offstage", "restart"], check=True)
            assert app.primaryScreen().grabWindow(0).width() == 800
            assert os.environ["OFFSTAGE_LEASE"] == "1"
            assert "on purpose" == ""
    """)
    twice = "import os, pytest; [pytest.main(['--offstage']) for _ in 'ab']; assert 'DISPLAY' not in os.environ"
    result = pytester.run(sys.executable, "-c", twice, timeout=PATIENCE)
    assert result.ret == 0
    assert len(re.findall(r"^E +AssertionError: assert 'on purpose'", result.stdout.str(), re.MULTILINE)) == 2
    assert len(screenshots(result, "desktop")) == 2


def test_pytest_xvfbs_settings_are_accepted_without_it(pytester):
    pytester.makeini("[pytest]\naddopts = --offstage --strict-config --strict-markers\nxvfb_width = 640\nxvfb_xauth = true")
    pytester.makepyfile("import os, pytest\n@pytest.mark.no_xvfb\ndef test_visible(): assert 'DISPLAY' not in os.environ")
    run_pytest(pytester, "--no-xvfb", passed=1)
    run_pytest(pytester, "-o", "xvfb_width=wide").stderr.fnmatch_lines(["*xvfb_width must be a whole number, not 'wide'"])
    pytester.makeconftest("def pytest_addoption(parser): parser.addoption('--no-xvfb', action='store_true')")
    assert run_pytest(pytester, "--help").ret == 0
    with refused("no-broker"):
        offstage.connect(start=False)
