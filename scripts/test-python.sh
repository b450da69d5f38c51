#!/bin/bash
# Usage: test-python.sh [PYTEST_ARG...]
#
# Builds the wheel, installs it outside the checkout, and tests it with the offstage and offstaged on PATH. Debian's
# Python has Qt and Selenium. The one from python-tools.sh is the oldest that the client supports, and has pytest-xvfb.
# Under wine.sh, it runs the portable tests on Python for Windows instead.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$root/scripts/wheel.sh" devel "$scratch"
PIP_ROOT_USER_ACTION=ignore /usr/bin/python3 -m pip install --quiet --no-index --target "$scratch/site" "$scratch"/*.whl
cp -r "$root"/clients/python/{tests,pyproject.toml} "$root/docs/recipes.md" "$scratch/"
cd "$scratch/tests"
unset PYTHONDONTWRITEBYTECODE # compiling pytest anew for each run that the tests start would double their time

# Pytest exits with 5 if -k leaves no tests.
run() { "$@" || [ $? = 5 ]; }

if [ -z "${WINE_IS_THROWAWAY:-}" ]; then
	export PYTHONPATH=$scratch/site
	export PYTEST_DEBUG_TEMPROOT=$scratch # pytest keeps the temporary folders of its last three runs
	# The two run side by side, because much of their time is spent waiting.
	FIRST_PORT=27400 run "$root/scripts/python-tools.sh" python -m pytest -q --no-xvfb test_client.py test_xvfb.py "$@" >"$scratch/out" 2>&1 &
	status=0
	run /usr/bin/python3 -m pytest -q test_faults.py test_plugin.py "$@" || status=1
	wait $! || status=1
	cat "$scratch/out"
	exit $status
fi

python=$root/.cache/python-3.9-windows
if [ ! -f "$python/python.exe" ]; then
	micromamba create -q -y --no-pyc -r "$root/.cache/mamba" -p "$python" -c conda-forge --platform win-64 \
		python=3.9 pytest=8 pytest-xdist=3
fi
# On Linux, micromamba puts pure Python packages in lib, which Wine would find instead of Python's own Lib.
if [ -d "$python/lib/python3.9" ]; then
	mv "$python"/lib/python3.9/site-packages/* "$python/Lib/site-packages/"
	rm -r "${python:?}/lib"
fi
# Under Wine, python.exe cannot use a file that Linux opened as its input or output, but it can use a pipe.
export PYTHONPATH=Z:$scratch/site WINEPATH="$WINEPATH;Z:${python//\//\\}\\Library\\bin"
: | run wine "$python/python.exe" -m pytest -q test_client.py test_windows.py "$@" 2>&1 | cat
