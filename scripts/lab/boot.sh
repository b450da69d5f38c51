#!/bin/bash
# Usage: boot.sh docker|kubernetes COMMAND...
# Sets up the namespaces that lab.sh has created, starts the engine, and runs COMMAND.
set -euo pipefail

here=$(dirname "$0")
engine=$1
shift
[ "$PPID" = 1 ] || { echo "Only lab.sh may run this." >&2 && exit 1; }

hostname lab
ip link set lo up

mount -t sysfs sysfs /sys
if [ "$(wc -l </proc/self/cgroup)" = 1 ]; then
	mount -t cgroup2 cgroup2 /sys/fs/cgroup
	# A cgroup can delegate controllers to its children only if it contains no processes itself.
	mkdir /sys/fs/cgroup/init
	mapfile -t pids </sys/fs/cgroup/cgroup.procs
	for pid in "${pids[@]}"; do [ "$pid" = 0 ] || echo "$pid" >/sys/fs/cgroup/init/cgroup.procs; done
	sed 's/[^ ]*/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
else
	mount -t tmpfs tmpfs /sys/fs/cgroup
	while IFS=: read -r _ controllers _; do
		case $controllers in
		'') mount --mkdir -t cgroup2 cgroup2 /sys/fs/cgroup/unified ;;
		name=*) mount --mkdir -t cgroup -o "none,$controllers" cgroup "/sys/fs/cgroup/${controllers#name=}" ;;
		*) mount --mkdir -t cgroup -o "$controllers" cgroup "/sys/fs/cgroup/$controllers" ;;
		esac
	done </proc/self/cgroup
fi

# Mount overlays, so that whatever the engines write to fixed paths is discarded with the lab.
for dir in /etc /opt /var/lib /var/log; do
	mkdir -p "$LAB/changes$dir" "$LAB/work$dir"
	mount -t overlay overlay -o "lowerdir=$dir,upperdir=$LAB/changes$dir,workdir=$LAB/work$dir" "$dir"
done
mount -t tmpfs tmpfs /run
rm -rf /etc/resolv.conf /etc/hosts /etc/docker
echo 'nameserver 127.0.0.1' >/etc/resolv.conf
echo '127.0.0.1 localhost lab' >/etc/hosts

# Kernel settings apply to the whole machine, so make them read-only. The kubelet requires particular values for three
# of them, so mount ordinary files with those values in their place.
for dir in /proc/sys/{fs,kernel,vm}; do mount --bind -o ro "$dir" "$dir"; done
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
	file=$LAB/${setting//\//.}
	echo "${setting#*=}" >"$file"
	mount --bind "$file" "/proc/sys/${setting%=*}"
done
mount --make-rshared /

unset "${!DOCKER_@}" "${!KUBERNETES_@}" {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
export PATH=$here:$LAB_CACHE/engines/usr/bin:$LAB_CACHE/engines/usr/sbin:$PATH
export DOCKER_HOST=unix://$LAB/docker.sock DOCKER_CONFIG=$LAB/docker-client KUBECONFIG=$LAB/admin.yaml

dockerd.sh start
images.sh
if [ "$engine" = kubernetes ]; then
	PATH=$LAB_CACHE/kubernetes/bin:$PATH
	cluster.sh
fi
exec "$@"
