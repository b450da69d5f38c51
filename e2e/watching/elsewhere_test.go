//go:build linux

package watching

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/offstage-dev/offstage/internal/browser/devtools"
	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// tealField is a page that is one text field.
var tealField = filled(teal) + `<textarea style="position: fixed; inset: 0; width: 100%; height: 100%; background: none"></textarea>`

func TestThePageInFirefox(t *testing.T) {
	w := newWorld(t)
	firefox := rig.Need(t, "firefox-esr")
	rig.Need(t, "x11vnc")
	w.desktop("terminal", teal, "cat >typed")
	h := w.browser("shop", protocol.BrowserRequest{Headless: true}, tealField)
	script := filepath.Join(rig.Root(), "e2e", "watching", "testdata", "operator.mjs")
	w.Setenv("HOME", w.Dir) // Firefox writes there even when it is given a profile
	operator := w.Start(rig.Need(t, "node"), script, "firefox", firefox, w.Must("offstage", "ui", "--print"), "terminal", "shop")

	operator.AwaitStdout("signed in")
	operator.AwaitStdout("typed into terminal")
	rig.Await(t, "the line to arrive", func() bool { return w.Read("typed") == "ada 42\n" })
	fmt.Fprintln(operator.Stdin)
	operator.AwaitStdout("typed into shop")
	h.await(find("textarea")+".value", "ada 42\n")
	fmt.Fprintln(operator.Stdin)
	operator.Exits(0)
	rig.Equal(t, "the leases that are left", len(w.Status().Leases)+len(w.Status().BrowserLeases), 0)
}

func TestThePageOverTLS(t *testing.T) {
	w := newWorld(t)
	w.StopBroker()
	model := httptest.NewTLSServer(nil) // only for its certificate, which names 127.0.0.1
	model.Close()
	key, err := x509.MarshalPKCS8PrivateKey(model.TLS.Certificates[0].PrivateKey)
	rig.Check(t, err)
	cert := w.Write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: model.Certificate().Raw})))
	w.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	url := fmt.Sprint("https://127.0.0.1:", w.LastPort)
	w.Broker("--spares", 0, "--http", w.LastPort, "--ports", "none", "--public-url", url, "--tls-cert", "cert.pem", "--tls-key", "key.pem")

	// This user has only the broker's URL, token and certificate.
	remote := rig.New(t)
	remote.Setenv("OFFSTAGE_TOKEN", w.api.Token)
	remote.Setenv("SSL_CERT_FILE", cert)
	remote.Setenv("BROWSER", remote.Write("opener", "#!/bin/sh\nprintf %s \"$1\" >link"))
	run := remote.Start("offstage", "run", "--url", url, "--headless", "--tag", "from afar", "--", "fixture", "linger", "OFFSTAGE_LEASE")
	run.Line()
	lease := run.Line()
	remote.Must("offstage", "ui", "--url", url)
	rig.Await(t, "the link to be opened", func() bool { return remote.Read("link") != "" })
	link := rig.Match(t, remote.Read("link"), `^https://127\.0\.0\.1:\d+/#pass=.*`)[0]

	u := w.user()
	u.call("Security.setIgnoreCertificateErrors", devtools.Params{"ignore": true})
	u.open(link)
	u.reads(card(lease), "from afar")
	u.watch(card(lease))
	u.takeOver()
	u.click("#tools input")
	u.eval(find("#tools input") + ".select()")
	u.call("Input.insertText", devtools.Params{"text": w.pageOf(tealField + `<body oninput="document.title = event.target.value">`)})
	u.press("Enter")
	u.sees("#stage canvas", teal)
	u.click("#stage canvas")
	u.types("typed over tls")
	u.reads(".tabs", "typed over tls")
	u.click("#leave")
	u.sees(card(lease)+" img", teal)
	u.click(card(lease) + " .end")
	u.click("#yes")
	run.Exits(125)
}
