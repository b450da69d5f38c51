#!/bin/sh
# Runs real X programs side by side under a broker of its own, and shows what each got.
set -eu

PATH=$(cd "$(dirname "$0")/.." && pwd)/bin:$PATH
OFFSTAGE_HOME=$(mktemp -d)
export OFFSTAGE_HOME
unset OFFSTAGE_PIPE
trap 'offstage stop >/dev/null 2>&1 || true; rm -rf "$OFFSTAGE_HOME"' EXIT
trap 'exit 130' INT TERM
cd "$OFFSTAGE_HOME"

say() { printf '\n%s\n' "$*"; }
show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

# Each terminal records the first line typed into it, along with its display and port.
cat >terminal <<'END'
#!/bin/sh
read -r line
echo "$1 read \"$line\" on display $DISPLAY ($(xdpyinfo | awk '/dimensions/ { print $2 }')), with port $PORT" >"$1.new"
mv "$1.new" "$1.txt"
exec sleep 600
END
chmod +x terminal

say "Three xterms start at once, each on a desktop and with a port of its own:"
for job in one:800x600 two:1280x720 three:1920x1080; do
	name=${job%:*}
	set -- offstage run --detach --tag "$name" --port PORT --wm --screen "${job#*:}" -- xterm -e ./terminal "$name"
	echo "\$ $*"
	"$@" >"$name.lease" &
done
wait
show offstage ps

say "xdotool types into whatever has the keyboard on each desktop:"
for name in one two three; do
	lease=$(cat "$name.lease")
	offstage exec "$lease" --timeout 30s -- sh -c 'until xdotool search --onlyvisible --class xterm windowactivate --sync; do sleep 0.05; done'
	echo "\$ offstage exec $lease -- xdotool type 'hello, $name'"
	offstage exec "$lease" -- xdotool type "hello, $name
"
	timeout 30 sh -c "until [ -e $name.txt ]; do sleep 0.05; done"
	echo "  $(cat "$name.txt")"
done

say "Ending a lease ends its programs, and frees its desktop and port:"
for name in one two three; do
	echo "\$ offstage end $(cat "$name.lease")"
	offstage end "$(cat "$name.lease")"
done
show offstage ps

say "Try your own: bin/offstage run --port PORT -- COMMAND"
