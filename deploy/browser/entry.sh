#!/bin/bash
# Runs Chromium on the profile in /profile, with CDP on port 9222, and exits when Chromium does.
#
#   OFFSTAGE_HEADLESS       1 for a headless browser; otherwise it gets an X server
#   OFFSTAGE_SCREEN         that X server's size, as WxH
#   OFFSTAGE_BROWSER_FLAGS  the browser's flags, one per line
#   OFFSTAGE_KEEP_SESSION_COOKIES  1 if session cookies are to outlast the container
#   OFFSTAGE_CDP_PASSWORD   if set, port 9222 needs HTTP basic authentication as "offstage", with this password
set -eu

flags=(--user-data-dir=/profile --remote-debugging-port=9223)
if [ "${OFFSTAGE_HEADLESS:-}" = 1 ]; then
	flags+=(--headless)
else
	read -r display < <(Xvfb -displayfd 1 -screen 0 "${OFFSTAGE_SCREEN:-1280x1024}x24" -noreset -nolisten tcp)
	export DISPLAY=:$display
	openbox --sm-disable >/dev/null 2>&1 & # without a window manager, a client cannot maximize the window
fi
if ! unshare --user --pid --net true 2>/dev/null; then
	echo "This container may not make namespaces, so Chromium runs without its own sandbox." >&2
	flags+=(--no-sandbox)
fi
[ -z "${OFFSTAGE_BROWSER_FLAGS:-}" ] || mapfile -t -O ${#flags[@]} flags <<<"$OFFSTAGE_BROWSER_FLAGS"

# Chromium listens only on loopback, regardless of its flags, so socat forwards the public port to it.
# A Pod's primary address may be of either family, so it listens on both, unless the kernel has no IPv6.
listen=TCP4-LISTEN:9222
[ ! -e /proc/net/if_inet6 ] || listen=TCP6-LISTEN:9222,ipv6only=0
forward=TCP:127.0.0.1:9223,nodelay authorization=
if [ -n "${OFFSTAGE_CDP_PASSWORD:-}" ]; then
	forward=EXEC:offstage-gate,nofork
	authorization="Basic $(printf offstage:%s "$OFFSTAGE_CDP_PASSWORD" | base64 -w 0)"
	unset OFFSTAGE_CDP_PASSWORD
fi
AUTHORIZATION=$authorization socat -b 65536 "$listen",fork,reuseaddr,nodelay,backlog=128 "$forward" 2>/dev/null &

# Only one container uses a profile at a time, so any lock here is stale, left by a crash.
rm -f /profile/Singleton{Lock,Cookie,Socket}

if [ "${OFFSTAGE_KEEP_SESSION_COOKIES:-}" = 1 ]; then
	# The flag would also reopen the last tabs, and Chromium ignores it on a profile that has no preferences yet.
	flags+=(--restore-last-session)
	rm -rf /profile/Default/Sessions{,_Encrypted}
	mkdir -p /profile/Default
	[ -e /profile/Default/Preferences ] || echo '{}' >/profile/Default/Preferences
fi

DBUS_SESSION_BUS_ADDRESS=disabled: /usr/lib/chromium/chromium "${flags[@]}" &
browser=$!
# Chromium writes out its cookies after SIGHUP, and not after SIGTERM.
trap 'kill -HUP $browser; wait $browser' TERM INT
wait $browser
