package api

import "net/http"

func (s *call) tokens(http.ResponseWriter, *http.Request) (any, error) {
	all, err := s.Broker.Users()
	return map[string]any{"users": all}, err
}

func (s *call) addToken(w http.ResponseWriter, r *http.Request) (any, error) {
	m, err := readFields(w, r)
	if err != nil {
		return nil, err
	}
	user, err := m.User()
	if err != nil {
		return nil, err
	}
	return s.Broker.AddUser(r.Context(), user)
}

func (s *call) removeToken(_ http.ResponseWriter, r *http.Request) (any, error) {
	return nil, s.Broker.RemoveUser(r.Context(), r.PathValue("name"))
}
