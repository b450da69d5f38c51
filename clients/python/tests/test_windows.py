"""The plugin on a Win32 desktop."""

import pytest

from world import WINDOWS, await_no_leases, run_pytest


@pytest.mark.skipif(not WINDOWS, reason="it needs Windows")
def test_each_worker_is_on_its_desktop_before_conftest(pytester):
    pytester.makeconftest("""
        import ctypes, threading
        from ctypes import wintypes

        user32 = ctypes.WinDLL("user32")
        user32.GetThreadDesktop.restype = wintypes.HANDLE
        name = ctypes.create_unicode_buffer(256)
        user32.GetUserObjectInformationW(wintypes.HANDLE(user32.GetThreadDesktop(threading.get_native_id())), 2, name, 512, None)
    """)
    pytester.makepyfile("""
        import os
        from conftest import name

        def test_desktop(offstage_port):
            assert name.value == os.environ["OFFSTAGE_DESKTOP"]

        def test_fails():
            assert False
    """)
    result = run_pytest(pytester, "--offstage", "-n2", "--dist=each", passed=2, failed=2)
    result.stdout.fnmatch_lines(["screenshot of the desktop: *.png"] * 2)
    await_no_leases()
