#!/bin/bash
# Usage: wine.sh COMMAND [ARG...]
#
# Runs a Linux command with a temporary Wine environment: a new prefix, on its own X server. Both are removed, and every
# Windows process is ended, when the command exits.
#
#   scripts/wine.sh wine offstage run -- cmd /c set OFFSTAGE
#   scripts/wine.sh sh -c 'wine node --test >out.txt 2>&1 </dev/null'
#   scripts/wine.sh bash      # and in that shell, wine.sh rebuilds and reuses the prefix
#
# Wine's PATH has freshly built copies of offstage.exe and offstaged.exe, and a Windows node.exe and npm.cmd. RIG_BIN is
# the Windows path of the folder with offstage.exe and offstaged.exe. Redirect node.exe's standard input, output and
# error to files, because it cannot use a Unix pipe. NODE_FOR_WINDOWS may name an unpacked Node 20 or 22 to use instead
# of conda-forge's. If NEEDS_NODE is set and Node is not available, the command is skipped.
set -eu

root=$(cd "$(dirname "$0")/.." && pwd)
bin=$root/.cache/wine-bin
node=${NODE_FOR_WINDOWS:-$root/.cache/node-22-windows} # 24 crashes in Wine 8

# The wine build tag enables workarounds for Wine's bugs. Releases are built without it.
build() {
	local link='-s -w -checklinkname=0'
	GOOS=windows GOARCH=amd64 CGO_ENABLED=0 go build -C "$root" -buildvcs=false -tags wine \
		-ldflags "$link" -ldflags "./cmd/offstaged=$link -H windowsgui" -o "$bin/" ./cmd/offstage ./cmd/offstaged
}

fetch_node() {
	[ ! -f "$node/node.exe" ] || return 0
	if ! command -v micromamba >/dev/null; then
		echo "SKIPPED: what needs Node for Windows. Install micromamba, or unpack Node 22 and set NODE_FOR_WINDOWS to its folder." >&2
		[ -z "${CI:-}" ] || exit 1
		[ -z "${NEEDS_NODE:-}" ] || exit 0
		return 0
	fi
	micromamba create -q -y -r "$root/.cache/mamba" -p "$node" -c conda-forge --platform win-64 --no-deps nodejs=22 >&2
}

make_prefix() {
	wine winecfg -v win10
	# Go needs ProcessPrng, which Wine 8 has only under an older name.
	local library=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
	if [ ! -f "$library" ]; then
		printf '%s\n' 'LIBRARY bcryptprimitives.dll' EXPORTS 'ProcessPrng = advapi32.SystemFunction036' >"$scratch/exports.def"
		ld -m i386pep --shared -e 0 -o "$library" "$scratch/exports.def"
	fi
	# Start Wine's services now and keep them running. Otherwise they would inherit the command's output and hold it
	# open.
	wineserver --kill
	wineserver --wait
	wineserver --persistent
	wine wineboot
}

clear_up() {
	wineserver --kill 2>/dev/null || true
	wineserver --wait
	kill "$xvfb"
	wait
	rm -rf "$scratch"
}

if [ $# = 0 ]; then
	echo "Usage: wine.sh COMMAND [ARG...]" >&2
	exit 2
fi
if [ -n "${WINE_IS_THROWAWAY:-}" ]; then
	build
	exec "$@"
fi
# Debian's Wine has no preloader, so a randomly placed heap sometimes lands on an address that Windows reserves, and
# that process fails to start. Turn address randomisation off, unless a container forbids that.
if [ -z "${WINE_IS_UNRANDOMISED:-}" ] && setarch -R true 2>/dev/null; then
	WINE_IS_UNRANDOMISED=1 exec setarch -R "$0" "$@"
fi
"$root/scripts/packages.sh" wine >&2
fetch_node

scratch=$(mktemp -d)
export WINE_IS_THROWAWAY=1 WINEPREFIX=$scratch/prefix WINEDEBUG=${WINEDEBUG:--all} LC_ALL=C.UTF-8
export TMPDIR=$scratch # Debian's Wine makes a folder there for its server, and does not remove it
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winedbg.exe=' # no downloads, menu entries or crash dialogs
export RIG_BIN=Z:${bin//\//\\}
export WINEPATH="$RIG_BIN;Z:${node//\//\\}"

mkfifo "$scratch/display"
Xvfb -displayfd 3 -nolisten tcp -noreset 3>"$scratch/display" >"$scratch/log" 2>&1 &
xvfb=$!
trap clear_up EXIT
read -r number <"$scratch/display"
export DISPLAY=:$number
unset WAYLAND_DISPLAY

make_prefix >>"$scratch/log" 2>&1 </dev/null &
making=$!
build
if ! wait "$making"; then
	echo "wine.sh: cannot make a Wine prefix:" >&2
	cat "$scratch/log" >&2
	exit 1
fi
"$@"
