#!/bin/bash
# Removes the containers and volumes of earlier labs from the Docker engine, and builds the browser's image.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
: "${LAB:?this runs in a lab; see lab.sh}"

docker ps -aq | xargs -r docker rm -f >/dev/null
docker volume ls -q | xargs -r docker volume rm >/dev/null
if [ -e "$LAB_CACHE/debian.tar" ]; then
	docker import "$LAB_CACHE/debian.tar" debian:bookworm-slim >/dev/null
	rm "$LAB_CACHE/debian.tar"
fi
docker build -q -t offstage-browser "$root/deploy/browser" >/dev/null
docker image prune -f >/dev/null
