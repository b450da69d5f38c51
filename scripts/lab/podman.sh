#!/bin/bash
# Usage: podman.sh DIR CONTAINER
# Serves Podman's Docker API at DIR/podman.sock until it is killed, with the image offstage-browser. CONTAINER is a
# running Docker container of that image.
#
# Podman gets a cgroup that has no CPU or memory controller, as rootless Podman often does.
set -euo pipefail

: "${LAB:?this runs in a lab; see lab.sh}"
dir=$1
files=$(docker inspect -f '{{.GraphDriver.Data.MergedDir}}' "$2")

# Copying the image would take half a minute. Nearly all of it is in /usr, so Podman mounts Docker's copy of that.
export CONTAINERS_CONF=$dir/containers.conf CONTAINERS_STORAGE_CONF=$dir/storage.conf
cat >"$CONTAINERS_CONF" <<EOF
[containers]
volumes = ["$files/usr:/usr:ro"]
default_ulimits = []
pids_limit = 0
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "$(command -v runc)"
tmp_dir = "$dir/tmp"
EOF
cat >"$CONTAINERS_STORAGE_CONF" <<EOF
[storage]
driver = "overlay"
graphroot = "$dir/store"
runroot = "$dir/run"
EOF

# A cgroup has only the controllers that its parent delegates, and this one's parent delegates none.
cgroup=/sys/fs/cgroup/unified
[ -d $cgroup ] || cgroup=/sys/fs/cgroup
mkdir -p $cgroup/podman/bare
echo $$ >$cgroup/podman/bare/cgroup.procs

# shellcheck disable=SC2016 # the inner shell expands these
exec unshare --mount --cgroup bash -euo pipefail -c '
	umount --lazy /sys/fs/cgroup
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	tar -cC "$2" --exclude "./usr/*" --exclude "./var/lib/*/*" . |
		podman import -q -c "USER 1000:1000" -c "ENTRYPOINT [\"tini\", \"--\", \"offstage-browser\"]" \
			-c "ENV PATH=/usr/local/bin:/usr/bin" - offstage-browser
	exec podman system service --time 0 "unix://$1/podman.sock"
' bash "$dir" "$files"
