#!/bin/bash
# Usage: dockerd.sh start [FLAG...] | stop
# Starts or stops a lab's Docker engine, and returns when that is done.
set -euo pipefail

: "${LAB:?this runs in a lab; see lab.sh}"
case $1 in
start)
	shift
	! docker version >/dev/null 2>&1 || exit 0
	setsid dockerd --host "$DOCKER_HOST" --group root --pidfile "$LAB/docker.pid" --data-root "$LAB_CACHE/docker" \
		--iptables=false --dns 127.0.0.1 "$@" </dev/null >>"$LAB/docker.log" 2>&1 &
	until docker version >/dev/null 2>&1; do
		[ -n "$(jobs -pr)" ] || { tail "$LAB/docker.log" >&2 && exit 1; }
		sleep 0.1
	done
	;;
stop)
	pid=$(<"$LAB/docker.pid")
	kill "$pid"
	while [ -e "/proc/$pid" ]; do sleep 0.1; done
	;;
esac
