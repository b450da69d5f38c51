//go:build linux

package install

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// release is a clone in which make dist has run.
type release struct{ clone, version string }

func (r release) file(pattern string) string {
	return filepath.Join(r.clone, "dist", fmt.Sprintf(pattern, strings.TrimPrefix(r.version, "v")))
}

func (r release) unpack(t *testing.T, prefix string) {
	runAsDeveloper(t, prefix, `tar -xzf "$1" --strip-components=1`, r.file("offstage_%s_linux_"+runtime.GOARCH+".tar.gz"))
}

func TestInstalling(t *testing.T) {
	t.Parallel()
	r := release{clone: clone(t), version: "v1.2.3-rc.1"}
	runAsDeveloper(t, r.clone, `git tag "$1"; make dist TARGETS="$2"`, r.version, native)
	rig.Equal(t, "the files with a good checksum", runAsDeveloper(t, r.clone, "cd dist; sha256sum -c SHA256SUMS | grep -c OK"), "4")
	t.Run("the archive", r.testArchive)
	t.Run("the deb", r.testDeb)
	t.Run("go install", r.testGoInstall)
	t.Run("the npm tarball", r.testNpm)
}

func (r release) testArchive(t *testing.T) {
	u := newUser(t, ".local")
	r.unpack(t, u.prefix)
	u.worksAs(r.version)
	rig.Match(t, u.sh(`ln -s offstage .local/bin/xvfb-run; xvfb-run -a printenv OFFSTAGE_DESKTOP`), `^offstage-\d$`)
	rig.Match(t, u.Read(u.prefix+"/share/doc/offstage/THIRD-PARTY-LICENSES"), `(?s)==== github.com/spf13/cobra@\S+ ====\s+Apache License`)
}

func (r release) testGoInstall(t *testing.T) {
	u := newUser(t, "go")
	// CGO_ENABLED=0 and -trimpath are here only so that go install can reuse the packages that make dist compiled.
	runAsDeveloper(t, r.clone, `GOBIN=$1/bin CGO_ENABLED=0 go install -trimpath ./cmd/...`, u.prefix)
	u.worksAs(r.version)
}

// The package is installed under a separate root with its own database, so the machine is not changed.
func (r release) testDeb(t *testing.T) {
	u := newUser(t, "root/usr")
	for _, program := range []string{"dpkg", "man", "systemd-analyze"} {
		rig.Need(t, program)
	}
	runAsDeveloper(t, u.home, `cp "$1" offstage.deb; mkdir -p root/var/lib/dpkg`, r.file("offstage_%s_"+runtime.GOARCH+".deb"))
	const dpkg = `PATH=$PATH:/usr/sbin:/sbin dpkg --root="$HOME/root" --log=/dev/null --force-not-root `
	u.sh(dpkg + "--install offstage.deb")
	rig.Match(t, u.sh(dpkg+"--verify; "+dpkg+"--status offstage"), `^Package: offstage\n(?s:.*)\nVersion: 1\.2\.3~rc\.1\n`)
	u.worksAs(r.version)

	u.Setenv("MANPATH", u.prefix+"/share/man")
	for page, want := range map[string]string{"offstage": `offstage-xvfb-run\(1\)`, "offstage-run": `--port NAME\s+lease a port`, "offstaged": `--idle-ttl TIME\s+how long`} {
		shown := u.start(`man --warnings "$1"`, page).Exits(0)
		rig.Match(t, shown.Stdout, want)
		rig.Equal(t, "man's warnings", shown.Stderr, "")
	}
	rig.Match(t, u.sh(`. "$1/share/bash-completion/completions/offstage"; complete -p offstage; offstage __complete xv`, u.prefix), `-F \w+ offstage\nxvfb-run`)
	u.sh(`cd "$1/share"; test -s zsh/vendor-completions/_offstage; test -s fish/vendor_completions.d/offstage.fish`, u.prefix)

	// Upgrade and restart the service, as systemd does with KillMode=process.
	unit := u.Read(u.prefix + "/lib/systemd/user/offstage.service")
	rig.Match(t, unit, `\nKillMode=process\n`)
	execStart := fmt.Sprintf(`exec "$1"/%s`, rig.Match(t, unit, `\nExecStart=/usr/(.*)`)[1])
	serve := func() *rig.Process {
		service := u.start(execStart, u.prefix)
		rig.Await(t, "the service to be the broker", func() bool {
			said := u.start("offstaged status").Wait()
			return said.Code == 0 && rig.Decode[protocol.Status](t, said.Stdout).Broker.PID == service.PID
		})
		return service
	}
	service := serve()
	command := u.start(`exec offstage run -- sh -c 'echo $OFFSTAGE_LEASE; cat; xdpyinfo'`)
	lease := command.Line()
	u.sh(dpkg + "--install offstage.deb")
	u.sh("offstage run --screen 640x480 -- xdpyinfo") // the old broker starts a desktop, though its file has been replaced
	service.Signal(syscall.SIGTERM)
	service.Exits(0)
	service = serve()
	u.sh(`offstage exec "$1" -- xdpyinfo`, lease)
	_ = command.Stdin.Close()
	command.Exits(0)
	u.sh("offstage stop")
	service.Exits(0)

	// systemd requires the program to exist, and it is not installed in /usr/bin.
	write(t, u.home+"/offstage.service", []byte(strings.Replace(unit, "/usr/bin/offstaged", "/bin/true", 1)), 0o644)
	verdict := u.start(`XDG_RUNTIME_DIR=$TMPDIR systemd-analyze --user verify ./offstage.service`).Exits(0)
	if strings.Contains(verdict.Stderr, "offstage.service") {
		t.Errorf("systemd finds fault with the unit:\n%s", verdict.Stderr)
	}
	rig.Equal(t, "what is left after removal", u.sh(dpkg+"--remove offstage >/dev/null; find root ! -type d ! -path 'root/var/lib/dpkg/*'"), "")
}

func (r release) testNpm(t *testing.T) {
	u := newUser(t, ".local")
	r.unpack(t, u.prefix)
	runAsDeveloper(t, u.home, `cp "$1" client.tgz`, r.file("offstage-dev-client-%s.tgz"))
	u.Write(u.home+"/app/main.mts", `
import { execFileSync } from "node:child_process";
import { leaseBrowser, leaseSlot } from "@offstage-dev/client";

{
  await using slot = await leaseSlot({ screen: "800x600" });
  console.log(execFileSync("xdpyinfo", { env: { ...process.env, ...slot.env } }).includes("800x600 pixels"));
  await using lease = await leaseBrowser();
  console.log(/"Chrome\//.test(await (await fetch(lease.browser.cdp_url + "/json/version")).text()));
}
const { leases, browser_leases } = JSON.parse(execFileSync("offstaged", ["status"], { encoding: "utf8" }));
console.log(leases.length + browser_leases.length);
// @ts-expect-error this fails only if the declarations are found
() => leaseSlot({ port: 80 });
`)
	installed := u.sh(`cd app; echo {} >package.json; npm install --offline --no-audit --no-fund --no-update-notifier ../client.tgz >&2; npm ls --all --parseable --long`)
	rig.Match(t, installed, `^.*\n.*:@offstage-dev/client@1\.2\.3-rc\.1$`)

	tools := filepath.Join(rig.Root(), "node_modules")
	runAsDeveloper(t, u.home+"/app", `"$1" --strict --module nodenext --target es2022 --typeRoots "$2/@types" --types node main.mts`, rig.Need(t, tools+"/.bin/tsc"), tools)
	rig.Equal(t, "what the program saw", u.sh("cd app; node main.mjs"), "true\ntrue\n0")
	_, err := os.Stat(u.home + "/app/node_modules/@offstage-dev/client/LICENSE")
	rig.Check(t, err)
}
