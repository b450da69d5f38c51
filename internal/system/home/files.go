package home

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxText = 1 << 20

// readText reads a file that a person wrote, and returns it as UTF-8. It removes a byte-order mark, and
// converts from UTF-16 if the mark calls for that.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxText+1))
	if len(text) > maxText {
		return nil, fmt.Errorf("%s is over %d MB", path, maxText>>20)
	}
	return text, err
}

// ReadToken reads a file that contains only a token, and returns the token.
func ReadToken(path string) (string, error) {
	text, err := readText(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the token: %w", err)
	}
	token := strings.TrimSpace(string(text))
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold a token and nothing else: one word of printable ASCII, as from openssl rand -hex 32", path)
	}
	return token, nil
}

// ReadConfig returns the contents of config.toml. It treats a missing file as empty.
func (p Paths) ReadConfig() ([]byte, error) {
	text, err := readText(p.Config)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// configuredPipe returns the pipe setting from config.toml, which is the only setting that clients need too.
// It ignores errors in the file, which the broker reports.
func (p Paths) configuredPipe() string {
	var settings struct{ Pipe string }
	if text, _ := p.ReadConfig(); len(text) > 0 {
		_ = toml.Unmarshal(text, &settings)
	}
	return settings.Pipe
}
