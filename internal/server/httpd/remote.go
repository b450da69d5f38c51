package httpd

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
)

// TLS serves a certificate from its files. They are read for each handshake, so that a renewal needs no restart.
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
			_ = load() // halfway through a renewal the two do not match, and the last pair serves
			return latest.Load(), nil
		},
	}, nil
}

type publicKey struct{}

// Public makes Base answer with one URL, whatever a request says of its host.
func Public(base *url.URL, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), publicKey{}, *base)))
	})
}
