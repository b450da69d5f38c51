package httpd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/offstage-dev/offstage/internal/system/port"
)

// Ports is a range from which the broker takes ports for its own use, in rotation.
type Ports struct{ First, Last int }

// OwnPorts returns the port ranges for the HTTP listener and for leases' cdp_addr. They lie outside the
// leased range and, if possible, outside the ephemeral range.
func OwnPorts(leased Ports) (http, cdp Ports) {
	const size, forHTTP = 4000, 200
	first, last := port.Ephemeral()
	chosen := Ports{16000, 16000 + size - 1}
	for _, avoided := range [][]Ports{{leased}, {leased, {first, last}}} {
		for _, start := range []int{20000, 12000, 16000, 61000} { // the last suitable range wins
			if p := (Ports{start, start + size - 1}); !slices.ContainsFunc(avoided, p.overlaps) {
				chosen = p
			}
		}
	}
	return Ports{chosen.First, chosen.First + forHTTP - 1}, Ports{chosen.First + forHTTP, chosen.Last}
}

func (p Ports) overlaps(other Ports) bool { return p.First <= other.Last && other.First <= p.Last }

func (p Ports) has(number int) bool { return p.overlaps(Ports{number, number}) }

// ListenLoopback listens on one port of 127.0.0.1.
func ListenLoopback(number int) (net.Listener, error) {
	var plain net.ListenConfig
	plain.SetMultipathTCP(false) // Multipath TCP would create each socket twice
	return plain.Listen(context.Background(), "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(number)))
}

// ListenRun listens on count consecutive ports of 127.0.0.1, or on none of them.
func ListenRun(first, count int) (run []net.Listener, err error) {
	for number := first; number < first+count; number++ {
		l, err := ListenLoopback(number)
		if err != nil {
			for _, opened := range run {
				_ = opened.Close()
			}
			return nil, err
		}
		run = append(run, l)
	}
	return run, nil
}

// ListenAfter listens on the next free port after last. If last is outside the range, it starts at a random
// port, so that two brokers are unlikely to compete for the same sequence of ports.
func (p Ports) ListenAfter(last int) (net.Listener, error) {
	run, err := p.ListenRunAfter(last, 1)
	if err != nil {
		return nil, err
	}
	return run[0], nil
}

// ListenRunAfter is like ListenAfter, for count consecutive ports.
func (p Ports) ListenRunAfter(last, count int) (run []net.Listener, err error) {
	size := p.Last - p.First + 1
	if !p.has(last) {
		last = p.First + mathrand.IntN(size)
	}
	for i := range size {
		if first := p.First + (last+1-p.First+i)%size; p.has(first + count - 1) {
			if run, err = ListenRun(first, count); err == nil {
				return run, nil
			}
		}
	}
	return nil, fmt.Errorf("no port of %d-%d can be opened: %w", p.First, p.Last, err)
}

// Listen listens at address. If address is empty, it reuses the previous broker's port if that is still free,
// and otherwise takes another from ports. It returns the URL at which this machine reaches the listener.
func Listen(address string, ports Ports, stateDir string) (l net.Listener, base *url.URL, err error) {
	if address != "" {
		l, err = net.Listen("tcp", address)
	} else {
		file := filepath.Join(stateDir, "http-port")
		text, _ := os.ReadFile(file)
		last, _ := strconv.Atoi(string(text))
		if ports.has(last) {
			l, _ = ListenLoopback(last)
		}
		if l == nil {
			if l, err = ports.ListenAfter(last); err == nil {
				_ = os.WriteFile(file, []byte(strconv.Itoa(l.Addr().(*net.TCPAddr).Port)), 0o600)
			}
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot serve HTTP: %w; choose another --http", err)
	}
	at := *l.Addr().(*net.TCPAddr)
	if at.IP.IsUnspecified() {
		at.IP = net.IPv4(127, 0, 0, 1)
	}
	return l, &url.URL{Scheme: "http", Host: at.String()}, nil
}

// Token returns the broker's token, which is made once and kept in stateDir.
func Token(stateDir string) (string, error) {
	file := filepath.Join(stateDir, "token")
	text, err := os.ReadFile(file)
	if token := strings.TrimSpace(string(text)); token != "" {
		return token, nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	token := rand.Text() + rand.Text()
	return token, os.WriteFile(file, []byte(token+"\n"), 0o600)
}
