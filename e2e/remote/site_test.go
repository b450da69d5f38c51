//go:build linux

package remote

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/offstage-dev/offstage/internal/testing/rig"
	"github.com/offstage-dev/offstage/protocol"
)

// writeCertificate writes cert.pem and key.pem for localhost, and returns a client that trusts only that certificate.
func writeCertificate(t *testing.T, r *rig.Rig) *http.Client {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Check(t, err)
	template := &x509.Certificate{DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	rig.Check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	rig.Check(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	r.Write("cert.pem", string(certPEM))
	r.Write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

// startWithTLS starts a broker as a team would run it, and returns its API at the public URL.
func startWithTLS(t *testing.T, r *rig.Rig, flags ...any) rig.API {
	t.Helper()
	client, public := writeCertificate(t, r), fmt.Sprint("https://localhost:", r.LastPort)
	r.Write("token", "\ufeffopen-sesame\r\n")
	r.Broker(append([]any{
		"--http", r.LastPort, "--ports", "none", "--public-url", public, "--tls-cert", "cert.pem", "--tls-key", "key.pem", "--token-file", "token", "--spares", 0,
	}, flags...)...)
	api := r.API()
	api.URL, api.Client = public, client
	return api
}

func TestATeamsBrokerSpeaksTLSAndLinksToItsPublicURL(t *testing.T) {
	t.Parallel()
	rig.Need(t, "chromium")
	r := rig.New(t)
	api := startWithTLS(t, r)
	rig.Equal(t, "env", r.Must("offstage", "env"), "export OFFSTAGE_URL="+api.URL+"\nexport OFFSTAGE_TOKEN=open-sesame")

	b := api.Take(`{"browser": {"headless": true}}`, "Host", "proxy.internal").Browser
	rig.Match(t, b.CDPURL+" "+b.WSURL, fmt.Sprintf(`^https://localhost:%d/\S+ wss://localhost:%[1]d/`, r.LastPort))
	_, version := rig.Fetch(r.Context(), api.Client, "GET", b.CDPURL+"/json/version", "")
	rig.Match(t, version, fmt.Sprintf(`"webSocketDebuggerUrl": "wss://localhost:%d/`, r.LastPort))

	stale := api
	api.Client = writeCertificate(t, r)
	api.Expect(200, "GET /v1/status", "")
	rig.Match(t, stale.Expect(0, "GET /v1/status", ""), "certificate")
}

func TestFaultyRemoteSettingsAreNamed(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Write("two-words", "open sesame")
	for flags, want := range map[string]string{
		"--tls-cert two-words":                     "give both",
		"--tls-cert two-words --tls-key two-words": "cannot use --tls-cert .*PEM",
		"--token-file two-words":                   "one word",
		"--token-file absent":                      "cannot read the token.*absent",
		"--public-url https://example.com/path":    "no path",
		"--log-format xml":                         "text or json",
	} {
		rig.Match(t, r.Run("offstaged", "start", strings.Fields(flags)).Stderr, want)
		r.Exits(4, "offstaged", "status")
	}
}

func TestAJSONLogHasAnObjectToALine(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	broker := r.Start("offstaged", "--serve", "--log", "-", "--log-format", "json")
	r.AwaitStatus("the broker", func(protocol.Status) bool { return true })
	const tag = "two\nlines \"quoted\""
	r.Lease(protocol.LeaseRequest{Tag: tag, Desktop: new(false)})
	r.StopBroker()
	var tagged []string
	for line := range strings.Lines(broker.Exits(0).Stderr) {
		if event := rig.Decode[protocol.Event](t, line); event.Tag == tag {
			tagged = append(tagged, event.Event)
		}
	}
	rig.Match(t, strings.Join(tagged, " "), `^granted .*ended$`)
}
