#!/bin/bash
# Runs Chromium on the profile in /profile, with CDP on port 9222, and ends when it does.
#
#   OFFSTAGE_HEADLESS       1 for a headless browser; otherwise it gets an X server
#   OFFSTAGE_BROWSER_FLAGS  its flags, one to a line
set -eu

flags=(--user-data-dir=/profile --remote-debugging-port=9223)
if [ "${OFFSTAGE_HEADLESS:-}" = 1 ]; then
	flags+=(--headless)
else
	read -r display < <(Xvfb -displayfd 1 -screen 0 1280x1024x24 -nolisten tcp)
	export DISPLAY=:$display
fi
if ! unshare --user --pid --net true 2>/dev/null; then
	echo "This container may not make namespaces, so Chromium runs without its own sandbox." >&2
	flags+=(--no-sandbox)
fi
[ -z "${OFFSTAGE_BROWSER_FLAGS:-}" ] || mapfile -t -O ${#flags[@]} flags <<<"$OFFSTAGE_BROWSER_FLAGS"

# Chromium listens on loopback alone, whatever it is told.
socat -b 65536 TCP-LISTEN:9222,fork,reuseaddr,nodelay,backlog=128 TCP:127.0.0.1:9223,nodelay 2>/dev/null &

# A profile has one container at a time, so a lock can only be left from a crash.
rm -f /profile/Singleton{Lock,Cookie,Socket}

DBUS_SESSION_BUS_ADDRESS=disabled: /usr/lib/chromium/chromium "${flags[@]}" &
browser=$!
# Chromium writes out its cookies after SIGHUP, and not after SIGTERM.
trap 'kill -HUP $browser; wait $browser' TERM INT
wait $browser
