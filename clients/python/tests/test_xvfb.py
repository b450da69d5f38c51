"""The plugin beside the real pytest-xvfb."""

import pytest

from world import await_no_leases, run_pytest

SUITE = """
    import os, subprocess, pytest

    def test_screen(xvfb, pytestconfig):
        assert (xvfb.width, xvfb.height, xvfb.colordepth) == (640, 600, 16)
        assert os.environ["DISPLAY"] == f":{xvfb.display}"
        info = subprocess.check_output(["xdpyinfo"], text=True)
        assert "640x600 pixels" in info and "depth of root window:    16" in info
        assert "144x144 dots per inch" in info
        assert ("OFFSTAGE_LEASE" in os.environ) == pytestconfig.getoption("offstage")
        children = subprocess.check_output(["ps", "-o", "comm=", "--ppid", str(os.getpid())], text=True)
        assert ("Xvfb" in children) != pytestconfig.getoption("offstage")

    @pytest.mark.no_xvfb
    def test_visible():
        assert False
"""

FIXTURE_SUITE = """
    import subprocess, pytest

    def test_from_the_settings(offstage_desktop):
        assert "144x144 dots per inch" in subprocess.check_output(["xdpyinfo"], text=True)

    @pytest.mark.offstage(dpi=72)
    def test_from_the_marker(offstage_desktop):
        assert "72x72 dots per inch" in subprocess.check_output(["xdpyinfo"], text=True)
"""


@pytest.mark.parametrize("args", [[], ["--offstage"], ["--offstage", "-n1"], ["--offstage", "-p", "no:xvfb"]], ids=" ".join)
def test_a_suite_sees_the_same_with_either_plugin(pytester, args):
    pytester.makeini("[pytest]\nxvfb_width = 640\nxvfb_args = -nolisten tcp -dpi 144 +extension GLX")
    pytester.makepyfile(SUITE)
    run_pytest(pytester, "--strict-config", "--strict-markers", *args, passed=1, skipped=1, warnings=0)
    await_no_leases()


def test_no_xvfb_turns_both_off(pytester):
    pytester.makepyfile("import os\ndef test_visible(xvfb): assert xvfb is None and 'DISPLAY' not in os.environ")
    run_pytest(pytester, "--offstage", "--no-xvfb", passed=1)


def test_server_arguments_set_the_screen_or_are_named_as_ignored(pytester):
    pytester.makeini("[pytest]\nxvfb_args = -screen 0 640x600 -dpi 96 -nocursor -dpi 144")
    pytester.makepyfile(SUITE, test_fixture=FIXTURE_SUITE)
    result = run_pytest(pytester, "--offstage", passed=3, skipped=1)
    result.stdout.fnmatch_lines(["*offstage ignores '-nocursor' in xvfb_args*"])


def test_an_ignored_argument_does_not_stop_a_suite_whose_warnings_are_errors(pytester):
    pytester.makeini("[pytest]\nxvfb_args = -ac\nfilterwarnings = error\noffstage_wait = 600")
    pytester.makepyfile("def test_port(offstage_port): pass")
    run_pytest(pytester, "--offstage", passed=1).stderr.fnmatch_lines(["warning: offstage ignores '-ac' in xvfb_args*"])
    run_pytest(pytester, "--offstage", "-o", "offstage_wait=10m").stderr.fnmatch_lines(["*must be a number of seconds"])
