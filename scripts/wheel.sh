#!/bin/bash
# Usage: wheel.sh VERSION DIR
# Builds the Python client's wheel into DIR. VERSION is in Go's format, such as v1.2.3.
set -euo pipefail
umask 022
root=$(cd "$(dirname "$0")/.." && pwd)

# Python has its own format for versions. These rules keep their order: a commit sorts between the tags around it.
version=$(sed -E '
	s/^v//
	s/^devel$/0.0.0.dev0/
	s/\+dirty$/!/
	s/-(0\.)?([0-9]{14})-([0-9a-f]+)(!?)$/.dev\2+g\3\4/
	s/-(a|b|rc|alpha|beta)\.?([0-9]+)\.0\.([0-9]{14})-([0-9a-f]+)(!?)$/\1\2.post0.dev\3+g\4\5/
	s/^([0-9.]+)-(a|b|rc|alpha|beta)\.?([0-9]+)(!?)$/\1\2\3\4/
	/\+/! s/-/.dev0+/
	s/[-.]+/./g
	/\+/ s/!/.dirty/
	s/!/+dirty/
' <<<"$1")

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp -r --no-preserve=mode "$root"/clients/python/{src,README.md} "$root/LICENSE" "$scratch/"
sed "s/^version = .*/version = \"$version\"/" "$root/clients/python/pyproject.toml" >"$scratch/pyproject.toml"
if ! FLIT_NO_NETWORK=1 flit -f "$scratch/pyproject.toml" build --format wheel >"$scratch/log" 2>&1; then
	cat "$scratch/log" >&2
	exit 1
fi
mkdir -p "$2"
mv "$scratch"/dist/*.whl "$2/"
