package cdp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/offstage-dev/offstage/internal/browser/firefox"
	"github.com/offstage-dev/offstage/internal/server/httpd"
	"github.com/offstage-dev/offstage/internal/system/peer"
)

// A Marionette command is [0, id, name, parameters], and its reply is [1, id, error, result].
//
// Firefox ends its session whenever any Marionette connection closes, even if a BiDi client made that session. So the
// gateway greets a client itself, and connects it to Firefox only while it has the session.

const (
	marionetteGreeting = `{"applicationType":"gecko","marionetteProtocol":3}`
	// maxStrangerBytes is how much is read from a client that is not admitted, in order to tell it why.
	maxStrangerBytes = 64 << 10
	acceptPause      = 100 * time.Millisecond
)

// acceptMarionette serves a lease's Marionette port until the route is closed.
func (r *route) acceptMarionette(listener net.Listener, admitted peer.Policy, bidiURL string) {
	for r.lifetime.Err() == nil {
		conn, err := listener.Accept()
		if err != nil { // the broker may be out of descriptors for a moment
			time.Sleep(acceptPause)
			continue
		}
		go (&marionetteRelay{route: r, client: conn, bidiURL: bidiURL}).serve(admitted)
	}
}

// marionetteRelay serves one client, which may make one session after another.
type marionetteRelay struct {
	route   *route
	client  net.Conn
	bidiURL string
	usage   *usage
	writing sync.Mutex // held while a message is written to the client
}

type marionetteCommand struct {
	text []byte
	id   int64
	name string
}

func readCommand(in *bufio.Reader) (c marionetteCommand, err error) {
	if c.text, err = firefox.ReadPacket(in); err == nil {
		err = json.Unmarshal(c.text, &[]any{new(int), &c.id, &c.name, new(json.RawMessage)})
	}
	return c, err
}

func (m *marionetteRelay) send(text []byte) error {
	m.writing.Lock()
	defer m.writing.Unlock()
	return firefox.WritePacket(m.client, text)
}

func (m *marionetteRelay) refuse(c marionetteCommand, code string, why error) error {
	reply, _ := json.Marshal([]any{1, c.id, map[string]string{"error": code, "message": why.Error(), "stacktrace": ""}, nil})
	return m.send(reply)
}

var errNoSession = errors.New("the WebDriver session does not exist")

func (m *marionetteRelay) serve(admitted peer.Policy) {
	defer m.client.Close()
	defer context.AfterFunc(m.route.lifetime, func() { _ = m.client.Close() })()
	if err := admitted.Check(connOf(m.client), m.route.Guests); err != nil {
		m.turnAway(err)
		return
	}
	m.usage = m.route.newCommandUsage()
	defer m.usage.close()
	in := bufio.NewReader(m.client)
	for err := m.send([]byte(marionetteGreeting)); err == nil; {
		var c marionetteCommand
		switch c, err = readCommand(in); {
		case err != nil:
		case c.name == "WebDriver:NewSession":
			err = m.relaySession(c, in)
		default:
			err = m.refuse(c, "invalid session id", errNoSession)
		}
	}
}

// turnAway answers a stranger's first command with the reason, which geckodriver passes on to its client.
func (m *marionetteRelay) turnAway(why error) {
	_ = m.client.SetDeadline(time.Now().Add(httpd.ClientTimeout))
	if m.send([]byte(marionetteGreeting)) != nil {
		return
	}
	if c, err := readCommand(bufio.NewReader(io.LimitReader(m.client, maxStrangerBytes))); err == nil {
		_ = m.refuse(c, "session not created", fmt.Errorf("%w, and marionette_port admits only the broker's user, root, the user who took the lease and "+
			"the lease's own processes; use bidi_url, or start the broker with --cdp-addr-users USER or --cdp-addr-users any", why))
	}
}

// relaySession forwards commands from the one that makes a session to the one that ends it. It returns an error if the
// client can be served no longer.
func (m *marionetteRelay) relaySession(c marionetteCommand, in *bufio.Reader) error {
	driver := findGeckodriver(m.client)
	session, err := m.route.takeSession()
	if err != nil {
		return m.refuse(c, "session not created", err)
	}
	defer session.Close()
	m.route.driver.Store(driver)
	defer m.route.driver.CompareAndSwap(driver, nil)
	browser, err := m.route.openStream(firefox.Marionette)
	if err != nil {
		return m.refuse(c, "session not created", err)
	}
	defer browser.Close()

	replies := bufio.NewReader(browser)
	if made, err := m.makeSession(c, browser, replies); !made || err != nil {
		return err
	}
	ending := make(chan struct{})
	go m.sendReplies(replies, ending)
	for c, err = readCommand(in); c.name != "WebDriver:DeleteSession" && c.name != "Marionette:Quit"; c, err = readCommand(in) {
		if err != nil {
			return err
		}
		if m.usage.begin(c.id); c.name == "WebDriver:CloseWindow" {
			m.route.beforeClosing()
		}
		if err := firefox.WritePacket(browser, c.text); err != nil {
			return err
		}
	}
	// Only the broker may close the browser. The shim ends the session, once it is given up.
	close(ending)
	result := `{"value":null}`
	if c.name == "Marionette:Quit" {
		result = `{"cause":"shutdown","forced":false,"in_app":true}`
	}
	return m.send(fmt.Appendf(nil, `[1,%d,null,%s]`, c.id, result))
}

// makeSession forwards the command that makes a session and its reply, and reports whether Firefox made one.
func (m *marionetteRelay) makeSession(c marionetteCommand, browser io.Writer, replies *bufio.Reader) (made bool, err error) {
	m.usage.begin(c.id)
	defer m.usage.finish(c.id)
	if _, err := firefox.ReadPacket(replies); err != nil { // its greeting
		return false, err
	}
	if err := firefox.WritePacket(browser, c.text); err != nil {
		return false, err
	}
	reply, err := firefox.ReadPacket(replies)
	if err != nil {
		return false, err
	}
	// The reply may have the address at which Selenium is to use BiDi.
	err = m.send(bytes.Replace(reply, []byte("ws://"+firefox.BiDiHost+bidiPath), []byte(m.bidiURL), 1))
	return bytes.HasPrefix(reply, fmt.Appendf(nil, "[1,%d,null,", c.id)), err
}

// sendReplies forwards Firefox's replies. It disconnects the client if Firefox hangs up before ending is closed.
func (m *marionetteRelay) sendReplies(replies *bufio.Reader, ending <-chan struct{}) {
	var err error
	for err == nil {
		var reply []byte
		if reply, err = firefox.ReadPacket(replies); err != nil {
			break
		}
		number, _, _ := bytes.Cut(bytes.TrimPrefix(reply, []byte("[1,")), []byte(","))
		id, _ := strconv.ParseInt(string(number), 10, 64)
		err = m.send(reply)
		m.usage.finish(id)
	}
	select {
	case <-ending:
	default:
		_ = m.client.Close()
	}
}
