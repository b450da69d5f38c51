#!/bin/sh
# Runs golangci-lint: the one on PATH, or else one fetched into .cache/.
set -eu

version=2.12.2
cache=$(cd "$(dirname "$0")/.." && pwd)/.cache
prefix=$cache/golangci-lint-$version
# Use a cache per checkout, because a shared one would report another checkout's findings and paths.
export GOLANGCI_LINT_CACHE=$cache/lint

if command -v golangci-lint >/dev/null; then
	exec golangci-lint "$@"
fi
if [ ! -x "$prefix/bin/golangci-lint" ]; then
	echo "Fetching golangci-lint $version into $prefix" >&2
	# micromamba installs it in seconds, whereas compiling it takes minutes.
	{ command -v micromamba >/dev/null &&
		micromamba create -q -y -r "$cache/mamba" -p "$prefix" -c conda-forge "golangci-lint=$version" >&2; } ||
		GOOS='' GOARCH='' GOFLAGS='' GOBIN=$prefix/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version"
fi
exec "$prefix/bin/golangci-lint" "$@"
