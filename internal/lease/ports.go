package lease

import (
	"slices"

	"github.com/offstage-dev/offstage/internal/lease/wording"
	"github.com/offstage-dev/offstage/protocol"
)

// takePorts gives l ports that are not leased and that it has not tried yet, until it has as many as it asked for. It
// emits a Probe for the new ports.
func (m *Machine) takePorts(l *lease) {
	take := m.takeLowestPorts
	if len(l.request.purposes) > 0 {
		take = m.takeStablePorts
	}
	switch probe, ok := take(l); {
	case !ok:
		m.refuse(l.request, m.noPort(l.request.ports))
	case len(probe.Ports) > 0:
		probe.Lease = l.ID
		m.moveLease(l, leaseProbing)
		m.emit(probe)
	default:
		m.moveLease(l, leasePreparing)
	}
}

// takeLowestPorts returns the Probe for the ports that it adds to l, and false if there are too few.
func (m *Machine) takeLowestPorts(l *lease) (probe Probe, ok bool) {
	for ; len(l.Ports) < l.request.ports; l.nextPort++ {
		if l.nextPort > m.cfg.LastPort {
			return probe, false
		}
		if !m.ports[l.nextPort] {
			m.ports[l.nextPort] = true
			l.Ports, probe.Ports = append(l.Ports, l.nextPort), append(probe.Ports, l.nextPort)
		}
	}
	return probe, true
}

func (e Probed) apply(m *Machine) {
	l := m.leases[e.Lease]
	if l == nil || l.state != leaseProbing {
		return
	}
	if e.Err != nil {
		m.refuse(l.request, wording.CannotProbe(e.Err))
		return
	}
	for _, port := range e.Busy {
		delete(m.ports, port)
	}
	l.Ports = slices.DeleteFunc(l.Ports, func(port int) bool { return slices.Contains(e.Busy, port) })
	m.takePorts(l)
	m.advance(l)
}

func (m *Machine) unleasedPorts() int {
	if m.cfg.FirstPort == 0 {
		return 0
	}
	n := m.cfg.LastPort - m.cfg.FirstPort + 1
	if n >= len(m.ports)+MaxPorts {
		return MaxPorts // enough for any request, so there is no need to count
	}
	for port := range m.ports {
		if m.inRange(port) { // a restored lease may have ports outside the range
			n--
		}
	}
	return n
}

func (m *Machine) noPort(count int) *protocol.Error {
	if m.cfg.FirstPort == 0 {
		return wording.NoPorts
	}
	return wording.TooFewPorts(m.cfg.FirstPort, m.cfg.LastPort, count)
}
