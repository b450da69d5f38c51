#!/bin/sh
# Usage: geckodriver.sh
#
# Prints the path of geckodriver. Debian has none, so unless one is on PATH it is fetched from conda-forge into .cache/.
set -eu

package='geckodriver=0.37'
cache=$(cd "$(dirname "$0")/.." && pwd)/.cache
prefix=$cache/geckodriver-${package#*=}

if command -v geckodriver; then
	exit 0
elif [ ! -e "$prefix/complete" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "geckodriver is missing. Install it, or install micromamba, which fetches it." >&2
		exit 1
	fi
	mkdir -p "$cache"
	( # Test packages run side by side. The lock is the one for the Python tools, which share micromamba's downloads.
		flock 9
		[ -e "$prefix/complete" ] || micromamba create -q -y -r "$cache/mamba" -p "$prefix" -c conda-forge "$package" >&2
		touch "$prefix/complete"
	) 9>"$cache/python-tools.lock"
fi
echo "$prefix/bin/geckodriver"
