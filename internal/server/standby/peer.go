package standby

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/protocol"
)

// dialTimeout is how long the active broker has to accept a connection and prove who it is.
const dialTimeout = 5 * time.Second

// Peer is what the active broker announces to its standbys, through the database.
type Peer struct {
	Host      string   `json:"host"` // the machine's name, for messages
	PID       int      `json:"pid"`
	Addresses []string `json:"addresses"` // each is a HOST:PORT at which the broker may be reached
	// Advertised means that the address came from --advertise, and so may be translated on the way to the broker.
	Advertised bool `json:"advertised"`
	TLS        bool `json:"tls"`
	// Key is a secret that lasts as long as the broker's process. The broker and its standbys know each other by it.
	Key string `json:"key"`
}

// NewPeer describes this process, which listens at listening. If advertised is not "", it is the only address that
// standbys try.
func NewPeer(listening *net.TCPAddr, advertised string, useTLS bool) Peer {
	host, _ := os.Hostname()
	p := Peer{Host: host, PID: os.Getpid(), TLS: useTLS, Key: rand.Text()}
	switch {
	case advertised != "":
		p.Addresses, p.Advertised = []string{advertised}, true
	case !listening.IP.IsUnspecified():
		p.Addresses = []string{listening.String()}
	default:
		port := strconv.Itoa(listening.Port)
		own, _ := net.InterfaceAddrs()
		for _, address := range own {
			if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
				p.Addresses = append(p.Addresses, net.JoinHostPort(network.IP.String(), port))
			}
		}
		p.Addresses = append(p.Addresses, net.JoinHostPort("127.0.0.1", port))
	}
	return p
}

// Announcement returns the text that Router.Follow reads.
func (p Peer) Announcement() string {
	text, _ := json.Marshal(p)
	return string(text)
}

func (p Peer) String() string { return fmt.Sprintf("pid %d on %s", p.PID, p.Host) }

// proof answers a challenge on a connection to the broker's address at. So that nobody can relay it, it holds only for
// that address and, over TLS, for the one session. For example, another user may be listening at 127.0.0.1 on the
// standby's machine.
func (p Peer) proof(challenge string, at net.Addr, session *tls.ConnectionState) string {
	mac := hmac.New(sha256.New, []byte(p.Key))
	if !p.Advertised {
		_, _ = fmt.Fprintln(mac, at)
	}
	if session != nil {
		binding, err := session.ExportKeyingMaterial("EXPORTER-offstage-standby", nil, sha256.Size)
		if err != nil {
			return rand.Text()
		}
		mac.Write(binding)
	}
	mac.Write([]byte(challenge))
	return hex.EncodeToString(mac.Sum(nil))
}

// dialer connects to one active broker.
type dialer struct {
	Peer
	working atomic.Pointer[string] // the address that worked last time
}

// dial returns a connection on which the broker has proved who it is. Its address may be stale, or may mean another
// machine here, and callers' tokens must not go to whatever listens there.
func (d *dialer) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addresses := d.Addresses
	if working := d.working.Load(); working != nil {
		addresses = []string{*working}
	}
	winner, failures := make(chan net.Conn), make(chan error, len(addresses))
	for _, address := range addresses {
		go func() {
			conn, err := d.dialAt(ctx, address)
			if err == nil {
				select {
				case winner <- conn:
					d.working.Store(&address)
					return
				case <-ctx.Done():
					_, err = conn.Close(), ctx.Err()
				}
			}
			failures <- fmt.Errorf("%s: %w", address, err)
		}()
	}
	var all error
	for range addresses {
		select {
		case conn := <-winner:
			return conn, nil
		case err := <-failures:
			all = errors.Join(all, err)
		}
	}
	d.working.Store(nil)
	return nil, all
}

func (d *dialer) dialAt(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	abort := context.AfterFunc(ctx, func() { _ = conn.Close() })
	checked, err := d.challenge(ctx, conn)
	if !abort() {
		return nil, ctx.Err()
	} else if err != nil {
		_ = conn.Close()
	}
	return checked, err
}

func (d *dialer) challenge(ctx context.Context, conn net.Conn) (net.Conn, error) {
	var session *tls.ConnectionState
	if d.TLS {
		// The certificate is for the brokers' public name, not for this address. The proof authenticates the session.
		secured := tls.Client(conn, &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true})
		if err := secured.HandshakeContext(ctx); err != nil {
			return nil, err
		}
		conn, session = secured, new(secured.ConnectionState())
	}
	challenge := rand.Text()
	if _, err := fmt.Fprintf(conn, "GET /healthz HTTP/1.1\r\nHost: offstage\r\n%s: %s %s\r\n\r\n", header, kindChallenge, challenge); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, protocol.MaxRequest)), nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if !httpd.SameSecret(response.Header.Get(header), d.proof(challenge, conn.RemoteAddr(), session)) {
		return nil, errors.New("what answers there is not the active broker")
	}
	return conn, nil
}

// over returns a transport that sends one request over conn. Connections are not reused, because a request that
// failed on an old connection might or might not have been carried out, and so could not be sent again.
func over(conn net.Conn) http.RoundTripper {
	return &http.Transport{
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		DisableKeepAlives: true, DisableCompression: true,
	}
}
