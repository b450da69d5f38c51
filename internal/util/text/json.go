package text

import (
	"bytes"
	"encoding/json"
)

// JSONLine encodes one of our own values as compact JSON, followed by a line feed.
func JSONLine(value any) []byte {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic("bug: a value cannot be encoded as JSON: " + err.Error())
	}
	return line.Bytes()
}
