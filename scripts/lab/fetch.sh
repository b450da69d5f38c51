#!/bin/bash
# Usage: fetch.sh docker|kubernetes
# Downloads whatever a lab still needs into $LAB_CACHE. The engines are only unpacked there, because installing them
# would start them.
set -euo pipefail

root=$(realpath "$(dirname "$0")/../..")
"$root/scripts/packages.sh" lab
cd "$LAB_CACHE"

if [ ! -d engines ]; then
	echo "Fetching Docker and containerd into $LAB_CACHE" >&2
	rm -rf draft && mkdir draft
	apt-get update -qq
	(cd draft && apt-get download -qq -o APT::Sandbox::User=root docker.io containerd runc containernetworking-plugins)
	for package in draft/*.deb; do dpkg-deb -x "$package" draft/engines; done
	mv draft/engines . && rm -r draft
fi

if [ "$1" = kubernetes ] && [ ! -x kubernetes/bin/kubelet ]; then
	echo "Fetching Kubernetes into $LAB_CACHE" >&2
	micromamba create -q -y -r "$PWD/mamba" -p "$PWD/kubernetes" -c conda-forge kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd >&2
fi

# This root filesystem replaces Debian's base image. It already has the browser's packages, so that the Dockerfile
# builds without a network.
if ! cmp -s "$root/deploy/browser/packages.txt" debian.txt; then
	echo "Making a Debian root filesystem in $LAB_CACHE" >&2
	# mmdebstrap gives dash the number of a descriptor, which has to have one digit, and make's job server leaves several open.
	exec 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-
	# shellcheck disable=SC2016 # $1 is expanded by the hook, not here
	unshare --mount mmdebstrap --verbose --mode=root --variant=apt --include="$(paste -sd, "$root/deploy/browser/packages.txt")" \
		--dpkgopt=force-unsafe-io --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
		--customize-hook=': >"$1/etc/resolv.conf"; : >"$1/etc/apt/sources.list"' bookworm debian.tar >debian.log 2>&1 ||
		{ tail -n 40 debian.log >&2 && exit 1; }
	cp "$root/deploy/browser/packages.txt" debian.txt
fi
