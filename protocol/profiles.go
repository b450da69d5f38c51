package protocol

// Profile is one entry in the reply to the profiles op.
type Profile struct {
	Name string `json:"name"`
	// Path is where its data is, in the allocator's terms.
	Path     string `json:"path,omitempty"`
	LastUsed string `json:"last_used,omitempty"`
}

// HTTP is the reply to the http op: how to reach the broker's HTTP API.
type HTTP struct {
	URL   string `json:"url"`
	Token string `json:"token"`
	// PublicURL is where other machines reach it, if it has been told.
	PublicURL string `json:"public_url,omitempty"`
}
