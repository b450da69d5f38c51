package kubernetes

import "testing"

func TestOnlyAPullThatWillFailAgainIsFatal(t *testing.T) {
	const backOff = `Back-off pulling image "registry.test/rate-limit:503"`
	for _, c := range []struct {
		reason, message string
		fatal           bool
	}{
		{"ErrImagePull", "pull QPS exceeded", false},
		{"ImagePullBackOff", backOff + ": ErrImagePull: pull QPS exceeded", false},
		{"ImagePullBackOff", backOff, false},
		{"ErrImagePull", "unexpected status from HEAD request to https://registry.test/v2/b/manifests/1: 429 Too Many Requests", false},
		{"ErrImagePull", "toomanyrequests: Rate exceeded", false},
		{"ErrImagePull", "unexpected status code https://registry.test/v2/b/blobs/sha256:0: 503 Service Unavailable", false},
		{"ErrImagePull", "failed to do request: net/http: TLS handshake timeout", false},
		{"ErrImagePull", "failed to copy: read tcp 192.0.2.1:4000->192.0.2.2:443: read: connection reset by peer", false},
		{"ErrImagePull", `failed to resolve reference "registry.test/toomanyrequests:1": registry.test/b:1: not found`, true},
		{"ImagePullBackOff", backOff + ": ErrImagePull: pull access denied", true},
		{"ErrImagePull", "dial tcp 127.0.0.1:1: connect: connection refused", true},
		{"ErrImageNeverPull", "not present with pull policy of Never", true},
		{"InvalidImageName", "invalid reference format", true},
	} {
		var status containerStatus
		status.State.Waiting = &containerState{Reason: c.reason, Message: c.message}
		var p pod
		p.Status.Containers = []containerStatus{status}
		if err := p.fatalError(); (err != nil) != c.fatal {
			t.Errorf("%s: %s gave %v", c.reason, c.message, err)
		}
	}
}
