//go:build linux

package browser

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/offstage-dev/offstage/internal/testing/rig"
)

// withMemory restarts the broker with a /dev/shm of its own, and returns the path at which the test can reach that.
func (w *world) withMemory(options string, spares int) string {
	w.t.Helper()
	w.StopBroker()
	flags := []string{"--mount"}
	if os.Geteuid() != 0 {
		flags = append(flags, "--user", "--map-root-user")
	}
	if result := w.Run("unshare", flags, "true"); result.Code != 0 {
		rig.Lacks(w.t, "this user may not make namespaces: "+result.Stderr)
	}
	w.Must("unshare", flags, "sh", "-c", fmt.Sprintf("mount -t tmpfs -o %s tmpfs /dev/shm && offstaged start --spares %d", options, spares))
	return fmt.Sprintf("/proc/%d/root/dev/shm", w.Client().Hello().PID)
}

// fillMemory leaves no free block in the broker's /dev/shm. It shrinks the file system, which takes no real memory.
func (w *world) fillMemory() {
	w.t.Helper()
	flags := []string{"--mount", "--target", strconv.Itoa(w.Client().Hello().PID)}
	if os.Geteuid() != 0 {
		flags = append(flags, "--user", "--preserve-credentials")
	}
	w.Must("nsenter", flags, "sh", "-c", "mount -o remount,size=32m /dev/shm && ! cat /dev/zero >/dev/shm/filler")
}

func dataInMemory(shm string) []string {
	found, _ := filepath.Glob(filepath.Join(shm, "offstage-data-*"))
	return found
}

// store uses each kind of storage that a page has, and returns what it reads back.
func (p tab) store() string {
	p.logIn("ada")
	return p.login() + " " + p.eval(`(async () => {
		const text = "x".repeat(5e6), done = (r) => new Promise((ok, fail) => { r.onsuccess = r.oncomplete = () => ok(r.result); r.onerror = r.onabort = () => fail(r.error); });
		const opening = indexedDB.open("db");
		opening.onupgradeneeded = () => opening.result.createObjectStore("s");
		const db = await done(opening), writing = db.transaction("s", "readwrite");
		writing.objectStore("s").put(text, "k");
		await done(writing);
		const cache = await caches.open("c");
		await cache.put("/k", new Response(text));
		const file = await (await navigator.storage.getDirectory()).getFileHandle("f", {create: true}), out = await file.createWritable();
		await out.write(text);
		await out.close();
		return [(await done(db.transaction("s").objectStore("s").get("k"))).length, (await (await cache.match("/k")).text()).length, (await file.getFile()).size].join(" ");
	})()`)
}

var stored = as("ada") + " 5000000 5000000 5000000"

func TestAThrowawaysFolderInMemoryStaysSmallAndIsRemoved(t *testing.T) {
	w := newWorld(t)
	shm := w.withMemory("size=4g", 0)
	for name, end := range map[string]func(holder){
		"released":          holder.release,
		"its shim killed":   func(holder) { rig.Kill(w.matching(`__shim browser`, "")[0]) },
		"its state deleted": func(h holder) { rig.Check(t, os.RemoveAll(filepath.Join(w.Home, "browsers"))); h.release() },
	} {
		h := w.take(want{Headless: true})
		rig.Equal(t, "what a page stored", h.visit().store(), stored)
		rig.Equal(t, "the number of folders in memory", len(dataInMemory(shm)), 1)
		rig.Equal(t, "the large files in memory", w.Must("find", dataInMemory(shm)[0], "-type", "f", "-size", "+4500k"), "")
		end(h)
		w.awaitNothingLeft()
		rig.Equal(t, "what is left in memory once "+name, dataInMemory(shm), nil)
	}
}

func TestAThrowawayUsesTheDiskIfMemoryHasNoRoom(t *testing.T) {
	for _, options := range []string{"size=64m", "size=4g,ro", "size=4g,nr_inodes=4"} {
		t.Run(options, func(t *testing.T) {
			w := newWorld(t)
			shm := w.withMemory(options, 0)
			rig.Equal(t, "what a page stored", w.take(want{Headless: true}).visit().store(), stored)
			rig.Equal(t, "the folders in memory", dataInMemory(shm), nil)
		})
	}
}

func TestALeaseSurvivesMemoryFillingUp(t *testing.T) {
	w := newWorld(t)
	w.withMemory("size=4g", 1)
	held := w.take(want{Headless: true})
	w.awaitSurfaces(2)
	w.fillMemory()
	rig.Equal(t, "what a page of the running lease stored", held.visit().store(), stored)
	rig.Equal(t, "what a page of the next lease stored", w.take(want{Headless: true}).visit().store(), stored)
}
