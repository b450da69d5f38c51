#!/bin/sh
# Usage: python-tools.sh PROGRAM [ARG...]
#
# Runs ruff or python from an environment that is fetched from conda-forge into .cache/. It has the oldest Python that
# the client supports, with mypy and a newer pytest than Debian's. It also has pytest-xvfb, which would take over every
# pytest on this machine if it were installed for the system's Python.
#
# Start a Python program with `python -m NAME`. Under a long path, its own script runs whichever Python is on PATH.
set -eu

packages='python=3.9 ruff=0.16 mypy=1 pytest=8 pytest-xdist=3 pytest-xvfb=3'
cache=$(cd "$(dirname "$0")/.." && pwd)/.cache
prefix=$cache/python-tools-$(echo "$packages" | cksum | cut -d ' ' -f 1)

if [ ! -e "$prefix/complete" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "SKIPPED: $*. Install micromamba, which fetches: $packages" >&2
		[ -z "${CI:-}" ] || exit 1
		exit 0
	fi
	mkdir -p "$cache"
	( # Lint and the tests run side by side.
		flock 9
		# shellcheck disable=SC2086 # $packages must be split into one word per package
		[ -e "$prefix/complete" ] || micromamba create -q -y --no-pyc -r "$cache/mamba" -p "$prefix" -c conda-forge $packages >&2
		touch "$prefix/complete"
	) 9>"$cache/python-tools.lock"
fi
program=$1
shift
exec "$prefix/bin/$program" "$@"
