package protocol

import "time"

// Profile is one entry in the reply to the profiles op.
type Profile struct {
	Name string `json:"name"`
	// Engine is Firefox, or "" for a profile of Chromium.
	Engine string `json:"engine,omitempty"`
	// Path is the location of the profile's data. Its form depends on the allocator.
	Path string `json:"path,omitempty"`
	// LastUsed and LastUsedAt say when a lease last had the profile, if the allocator records that.
	LastUsed   string    `json:"last_used,omitempty"`
	LastUsedAt time.Time `json:"last_used_at,omitzero"`
}

// HTTP is the reply to the http op: how to reach the broker's HTTP API.
type HTTP struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// PublicURL is the URL at which other machines reach the API, if the broker was given --public-url.
	PublicURL string `json:"public_url,omitempty"`
}
