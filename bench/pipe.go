//go:build linux

package main

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/offstage-dev/offstage/internal/system/home"
)

const echoVariable = "BENCH_ECHO"

func init() {
	if socket := os.Getenv(echoVariable); socket != "" {
		echo(socket)
	}
	register("pipe", roundTrips)
	register("queue", queue)
}

// echo sends back whatever it reads from socket, and then exits the process. It gives the lower bound for a round trip.
func echo(socket string) {
	conn, err := net.Dial("unix", socket)
	for buffer := make([]byte, 4096); err == nil; {
		var n int
		if n, err = conn.Read(buffer); err == nil {
			_, err = conn.Write(buffer[:n])
		}
	}
	os.Exit(0)
}

// roundTrips times a lease and its release, against two echoes from another process.
func roundTrips(l *lab) []figure {
	const rounds, each = 21, 200
	l.run("offstaged", "start")
	paths, err := home.Locate("")
	check(err)
	broker, err := net.Dial("unix", paths.Pipe)
	check(err)
	defer broker.Close()

	listener, err := net.Listen("unix", filepath.Join(l.home, "echo"))
	check(err)
	defer listener.Close()
	peer := l.command("/proc/self/exe")
	peer.Env = []string{echoVariable + "=" + listener.Addr().String()}
	check(peer.Start())
	l.cleanup(func() { _ = peer.Wait() })
	echoing, err := listener.Accept()
	check(err)
	defer echoing.Close()

	id := regexp.MustCompile(`"lease":\d+`)
	measure := func(conn net.Conn) (samples []time.Duration) {
		replies := bufio.NewReader(conn)
		ask := func(line string) string {
			_, err := io.WriteString(conn, line+"\n")
			check(err)
			reply, err := replies.ReadString('\n')
			check(err)
			return id.FindString(reply)
		}
		for range each {
			began := time.Now()
			lease := ask(`{"op":"lease","desktop":false}`)
			ask(`{"op":"release",` + lease + `}`)
			if samples = append(samples, time.Since(began)); lease == "" && conn == broker {
				check(errors.New("the lease was refused"))
			}
		}
		return samples
	}
	var ours, floor []time.Duration
	for range rounds {
		ours, floor = append(ours, measure(broker)...), append(floor, measure(echoing)...)
	}
	return []figure{within("a lease and its release over the pipe (median)", median(ours), "two bare echoes", median(floor), 3)}
}

// queue runs the lease machine's own benchmark, and reports the workload whose cost grows most with the length of the
// queue.
func queue(l *lab) []figure {
	out, err := l.command("go", "test", "./internal/lease", "-run=^$", "-bench=Event", "-count=5", "-benchtime=300ms").Output()
	check(err)
	costs := map[string]map[string][]time.Duration{}
	for _, m := range regexp.MustCompile(`Event/(\S+)/waiters=(\d+).*\s([\d.]+) ns/event`).FindAllStringSubmatch(string(out), -1) {
		ns, _ := strconv.ParseFloat(m[3], 64)
		if costs[m[1]] == nil {
			costs[m[1]] = map[string][]time.Duration{}
		}
		costs[m[1]][m[2]] = append(costs[m[1]][m[2]], time.Duration(ns))
	}
	var worst figure
	for _, by := range costs {
		if f := within("an event with 10,000 waiters (worst of 4 loads)", median(by["10000"]), "with 1,000", median(by["1000"]), 1.5); f.ratio > worst.ratio {
			worst = f
		}
	}
	return []figure{worst}
}
