package lease

import (
	"slices"

	"github.com/offstage-dev/offstage/protocol"
)

// takePorts makes up l's count with the lowest ports that no lease has and that
// it has not tried, and has them probed.
func (m *Machine) takePorts(l *lease) {
	var fresh []int
	for ; len(l.Ports) < l.asker.ports; l.nextPort++ {
		if l.nextPort > m.cfg.LastPort {
			m.refuse(l.asker, m.noPort(l.asker.ports))
			return
		}
		if !m.ports[l.nextPort] {
			m.ports[l.nextPort] = true
			l.Ports, fresh = append(l.Ports, l.nextPort), append(fresh, l.nextPort)
		}
	}
	if l.probing = len(fresh) > 0; l.probing {
		m.emit(Probe{Lease: l.ID, Ports: fresh})
	}
}

func (e Probed) apply(m *Machine) {
	l := m.leases[e.Lease]
	if l == nil || !l.probing {
		return
	}
	if e.Err != nil {
		m.refuse(l.asker, protocol.Errorf(protocol.Unavailable, "cannot test ports: %v", e.Err))
		return
	}
	for _, port := range e.Busy {
		delete(m.ports, port)
	}
	l.Ports = slices.DeleteFunc(l.Ports, func(port int) bool { return slices.Contains(e.Busy, port) })
	m.takePorts(l)
	m.advance(m.leases[l.ID]) // unless it was refused
}

func (m *Machine) unleasedPorts() int {
	if m.cfg.FirstPort == 0 {
		return 0
	}
	n := m.cfg.LastPort - m.cfg.FirstPort + 1
	if n >= len(m.ports)+MaxPorts {
		return MaxPorts // enough for any request, so spare the count
	}
	for port := range m.ports {
		if port >= m.cfg.FirstPort && port <= m.cfg.LastPort { // a restored lease's may lie outside
			n--
		}
	}
	return n
}

func (m *Machine) noPort(count int) *protocol.Error {
	if m.cfg.FirstPort == 0 {
		return protocol.Errorf(protocol.NoPort, "this broker leases no ports (--ports none)")
	}
	return protocol.Errorf(protocol.NoPort, "too few ports of %d-%d are free (%d wanted); widen --ports", m.cfg.FirstPort, m.cfg.LastPort, count)
}
