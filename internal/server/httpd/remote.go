package httpd

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
)

// TLS returns a configuration that serves the certificate in the given files. They are read for each
// handshake, so that renewing the certificate needs no restart.
func TLS(certFile, keyFile string) (*tls.Config, error) {
	var latest atomic.Pointer[tls.Certificate]
	load := func() error {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err == nil {
			latest.Store(&pair)
		}
		return err
	}
	if err := load(); err != nil {
		return nil, fmt.Errorf("cannot use --tls-cert %s with --tls-key %s: %w", certFile, keyFile, err)
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			_ = load() // during a renewal the files may not match, and the last valid pair is used
			return latest.Load(), nil
		},
	}, nil
}

type publicKey struct{}

// Public wraps next so that Base returns base for every request, regardless of its Host header.
func Public(base *url.URL, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), publicKey{}, *base)))
	})
}
