#!/bin/bash
# Usage: packages.sh GROUP...
# Installs any missing packages that packages.txt lists for the given groups.
set -eu

missing=
while read -r group program package; do
	case " $* " in *" ${group:-#} "*) ;; *) continue ;; esac
	case $program in
	/*) compgen -G "$program" >/dev/null ;;
	*) command -v "$program" >/dev/null ;;
	esac || missing="$missing $package"
done <"$(dirname "$0")/packages.txt"
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
	echo "These Debian packages are missing; install this system's equivalents:$missing" >&2
	exit 1
fi
sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
echo "Installing${sudo:+ with sudo}:$missing"
$sudo apt-get update -qq
# shellcheck disable=SC2086 # $missing must be split into one word per package
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing >/dev/null
