package api

import (
	"net/http"

	"github.com/offstage-dev/offstage/internal/broker"
	"github.com/offstage-dev/offstage/internal/server/wire"
)

func (s *call) frame(w http.ResponseWriter, r *http.Request) (any, error) {
	of, f, err := s.readFollow(w, r)
	if err != nil {
		return nil, err
	}
	return s.Broker.Frame(r.Context(), of, f.Frame())
}

func (s *call) output(w http.ResponseWriter, r *http.Request) (any, error) {
	of, f, err := s.readFollow(w, r)
	if err != nil {
		return nil, err
	}
	return s.Broker.Output(r.Context(), of, f.Output())
}

func (s *call) readFollow(w http.ResponseWriter, r *http.Request) (of broker.Subject, f wire.Follow, err error) {
	m, err := readFields(w, r)
	if err == nil {
		f, err = m.Follow()
	}
	if of.Desktop = f.Desktop; err == nil {
		of.Lease, err = s.idOf(r)
	}
	return of, f, err
}
