package protocol

import "time"

// AskRequest asks a person for help. The ask op answers it with an Answer, or fails with WaitTimeout. Closing the
// connection withdraws it.
type AskRequest struct {
	// Leases are those whose screens the person should look at. There may be none.
	Leases  []int64 `json:"leases,omitempty"`
	Message string  `json:"message"`
	// TimeoutMS bounds the wait. If it is 0, the wait has no bound.
	TimeoutMS int64 `json:"timeout_ms,omitempty"`
}

// Answer is a person's answer to an AskRequest. It is also the request of the answer op.
type Answer struct {
	// Lease is one of the request's leases, or the ID of the Ask itself.
	Lease    int64  `json:"lease"`
	Declined bool   `json:"declined,omitempty"`
	Reply    string `json:"reply,omitempty"`
}

// Ask is a request for help that has not been answered.
type Ask struct {
	// ID differs from the id of every lease, and can stand in for one in an Answer.
	ID      int64   `json:"id"`
	Leases  []int64 `json:"leases"`
	Message string  `json:"message"`
	Client  int     `json:"client"`
	Asked   string  `json:"asked"`
	Expires string  `json:"expires,omitempty"`

	AskedAt   time.Time `json:"asked_at,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}
