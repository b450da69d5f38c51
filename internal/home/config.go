package home

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxConfig = 1 << 20

// ReadConfig returns config.toml as UTF-8, however it was saved. A missing one is empty.
func (p Paths) ReadConfig() ([]byte, error) {
	file, err := os.Open(p.Config)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxConfig+1))
	if len(text) > maxConfig {
		return nil, fmt.Errorf("%s is over %d MB", p.Config, maxConfig>>20)
	}
	return text, err
}

// configuredPipe is the one setting that clients need too. Faults in the file are the broker's to report.
func (p Paths) configuredPipe() string {
	var settings struct{ Pipe string }
	if text, _ := p.ReadConfig(); len(text) > 0 {
		_ = toml.Unmarshal(text, &settings)
	}
	return settings.Pipe
}
