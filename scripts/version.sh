#!/bin/sh
# Prints the checkout's version in the go command's format, so that every installation method reports the same version.
set -eu

if [ ! -e .git ] || ! commit=$(TZ=UTC git log -1 --no-show-signature --abbrev=12 --date=format-local:%Y%m%d%H%M%S --format=%cd-%h 2>/dev/null); then
	echo devel
	exit
fi
latest() { git -c versionsort.suffix=- tag --list 'v[0-9]*.[0-9]*.[0-9]*' --sort=-version:refname "$1" HEAD | head -n 1; }

version=$(latest --points-at)
if [ -z "$version" ]; then
	case $(latest --merged) in
	'') version=v0.0.0-$commit ;;
	*-*) version=$(latest --merged).0.$commit ;;
	*) version=$(latest --merged | awk -F . '{ print $1 "." $2 "." $3 + 1 }')-0.$commit ;;
	esac
fi
[ -z "$(git status --porcelain)" ] || version=$version+dirty
echo "$version"
