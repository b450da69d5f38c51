#!/bin/bash
# Usage: dist.sh VERSION [OS/ARCH...]
#
# Makes dist/ afresh: an archive for each target, a .deb for each Linux one, the
# Node client's tarball, the Python client's wheel, and SHA256SUMS.
# The same commit and tools give the same bytes.
set -euo pipefail
umask 022
cd "$(dirname "$0")/.."

stamp=${1:-}
if [[ ! $stamp =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?(\+dirty)?$ ]]; then
	echo "dist.sh: '$stamp' is not a version; give one, as in: make dist VERSION=v1.2.3" >&2
	exit 2
fi
version=${stamp#v}
shift
[ $# -gt 0 ] || set -- {linux,windows,darwin}/{amd64,arm64}
for target; do
	if [[ ! $target =~ ^(linux|windows|darwin)/(amd64|arm64)$ ]]; then
		echo "dist.sh: there is no target '$target'; each is linux, windows or darwin, then /amd64 or /arm64" >&2
		exit 2
	fi
done

SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --no-show-signature --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH CGO_ENABLED=0 TZ=UTC LC_ALL=C
unset GOOS GOARCH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
out=$scratch/dist
mkdir "$out"

# programs DIR builds offstage and offstaged into DIR.
programs() {
	local link="-s -w -X github.com/offstage-dev/offstage/internal/util/version.stamp=$stamp" windowless=
	[ "$os" != windows ] || windowless='-H windowsgui' # so that no console flashes when a GUI program starts it
	GOOS=$os GOARCH=$arch go build -trimpath -buildvcs=false -ldflags "$link" -ldflags "./cmd/offstaged=$link $windowless" \
		-o "$1/" ./cmd/offstage ./cmd/offstaged
}

# documents DIR copies our documentation into DIR, with the licences of every module that the programs link.
documents() {
	mkdir -p "$1"
	find . -maxdepth 1 \( -name LICENSE -o -name README.md -o -name docs \) -exec cp -r --no-preserve=mode -t "$1" {} +
	{
		echo "Go $(go env GOROOT)"
		GOOS=$os GOARCH=$arch go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' \
			./cmd/offstage ./cmd/offstaged | sort -u
	} | while read -r module folder; do
		printf '\n==== %s ====\n\n' "$module"
		find "$folder/" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|copying\|notice\)[^/]*' -print0 | sort -z | xargs -0r cat
	done >"$1/THIRD-PARTY-LICENSES"
}

settle() { find "$1" -exec touch -h -d "@$SOURCE_DATE_EPOCH" {} +; }

windows_archive() {
	programs "$tree"
	cp "$tree/offstaged.exe" "$tree/tbbroker.exe"
	documents "$tree"
	settle "$tree"
	(cd "$scratch" && find "$name" | sort | zip -qX -@ "$out/$name.zip")
}

# The archive has the layout of an installation prefix, so it can be unpacked into ~/.local or /usr/local.
unix_archive() {
	programs "$tree/bin"
	[ -d "$scratch/share" ] || go run -trimpath ./scripts/manual "$scratch/share" "$stamp"
	cp -r "$scratch/share" "$tree/"
	documents "$tree/share/doc/offstage"
	settle "$tree"
	tar -c --sort=name --owner=0 --group=0 --numeric-owner -C "$scratch" "$name" | gzip -n >"$out/$name.tar.gz"
}

debian_package() {
	local root=$scratch/deb-$arch release=${version/-/\~} # a tilde makes dpkg sort a pre-release before its release
	mkdir -p "$root/DEBIAN"
	mv "$tree" "$root/usr"
	mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
	gzip -9n "$root"/usr/share/man/man1/*
	rm "$root/usr/share/doc/offstage/LICENSE"
	install -m 644 deploy/debian/copyright "$root/usr/share/doc/offstage/"
	install -Dm 644 -t "$root/usr/lib/systemd/user" deploy/systemd/offstage.service
	{
		echo "Version: ${release//-/.}"
		echo "Architecture: $arch"
		echo "Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f 1)"
	} | sed '1r /dev/stdin' deploy/debian/control >"$root/DEBIAN/control"
	(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
	settle "$root"
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$out/offstage_${version}_$arch.deb" >/dev/null
}

npm_tarball() {
	cp -r --no-preserve=mode clients/node "$scratch/npm"
	cp --no-preserve=mode LICENSE "$scratch/npm/"
	(cd "$scratch/npm" && npm pkg set "version=$version" && npm pack --loglevel=error --pack-destination "$out" >/dev/null)
}

for target; do
	echo "dist: $target"
	os=${target%/*} arch=${target#*/}
	name=offstage_${version}_${os}_$arch
	tree=$scratch/$name
	case $os in
	windows) windows_archive ;;
	darwin) unix_archive ;;
	linux)
		unix_archive
		debian_package
		;;
	esac
	rm -rf "$tree"
done
npm_tarball
scripts/wheel.sh "$stamp" "$out"
(cd "$out" && sha256sum -- * >"$scratch/sums" && mv "$scratch/sums" SHA256SUMS)
rm -rf dist
mv "$out" dist
ls dist
