#!/bin/bash
# Serves one connection to the CDP port, which is standard input and output. It joins the connection to Chromium only if
# the request's Authorization header is $AUTHORIZATION.
set -eu
export LC_ALL=C

request='' admitted=''
for _ in {1..100}; do
	IFS= read -r -t 10 -n 1048576 line
	request+=$line$'\n'
	[ "$line" != "Authorization: $AUTHORIZATION"$'\r' ] || admitted=1
	[ "$line" != $'\r' ] || break
done
if [ -z "$admitted" ]; then
	printf 'HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\nOnly the broker that started this browser may connect to it.\n'
	exit
fi

exec 3<>/dev/tcp/127.0.0.1/9223
printf %s "$request" >&3
exec socat -b 65536 FD:0 FD:3,nodelay
