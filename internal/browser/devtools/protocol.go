package devtools

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/andybalholm/brotli"
)

// No CDP command returns the description of the protocol, which clients such as chrome-remote-interface fetch from
// /json/protocol before they connect. Chromium serves it from its resource file, so this file reads it from there.

const (
	// A resource file of version 5 has a header, and then an index. Each entry has an id of two bytes and an offset of
	// four, and a last entry marks the end of the data.
	pakVersion, pakHeaderSize, pakEntrySize = 5, 12, 6
	// A compressed resource begins with brotliStart, and then its full size in six bytes.
	brotliStart, brotliHeaderSize = "\x1e\x9b", 8
	// minProtocolSize is well below the size of any version's description, and spares unpacking most resources.
	minProtocolSize = 200 << 10
)

// Protocol returns the description of the protocol that a browser on this machine speaks, as JSON.
func (c *Conn) Protocol(ctx context.Context) (string, error) {
	var command struct{ Arguments []string }
	var version struct{ Product string }
	if err := errors.Join(c.Call(ctx, "Browser.getBrowserCommandLine", nil, &command), c.Call(ctx, "Browser.getVersion", nil, &version)); err != nil {
		return "", err
	} else if len(command.Arguments) == 0 {
		return "", errors.New("the browser did not name its program")
	}
	program, _ := filepath.EvalSymlinks(command.Arguments[0])
	_, number, _ := strings.Cut(version.Product, "/")
	dir := filepath.Dir(program)
	onMacOS, _ := filepath.Glob(filepath.Join(dir, "../Frameworks/*.framework/Versions", number, "Resources/resources.pak"))
	for _, path := range append(onMacOS, filepath.Join(dir, number, "resources.pak"), filepath.Join(dir, "resources.pak"),
		filepath.Join(dir, "headless_lib_data.pak"), filepath.Join(dir, "headless_lib_strings.pak")) {
		if text := findProtocol(path); text != "" {
			return text, nil
		}
	}
	return "", fmt.Errorf("the description of the protocol is not in the resources beside %s; have the client use its own copy", command.Arguments[0])
}

// findProtocol returns the description of the protocol from a resource file, or "". The id of that resource differs
// between builds, so findProtocol recognizes it by how it begins.
func findProtocol(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	var header [pakHeaderSize]byte
	if _, err := io.ReadFull(file, header[:]); err != nil || binary.LittleEndian.Uint32(header[:]) != pakVersion {
		return ""
	}
	count := int(binary.LittleEndian.Uint16(header[8:]))
	index := make([]byte, (count+1)*pakEntrySize)
	if _, err := io.ReadFull(file, index); err != nil {
		return ""
	}
	offset := func(i int) int64 { return int64(binary.LittleEndian.Uint32(index[i*pakEntrySize+2:])) }
	for i := range count {
		if text := unpackProtocol(io.NewSectionReader(file, offset(i), max(0, offset(i+1)-offset(i)))); text != "" {
			return text
		}
	}
	return ""
}

// unpackProtocol returns a resource's content if it is the description of the protocol, and otherwise "".
func unpackProtocol(resource io.Reader) string {
	var header [brotliHeaderSize]byte
	if _, err := io.ReadFull(resource, header[:]); err != nil || !bytes.HasPrefix(header[:], []byte(brotliStart)) ||
		binary.LittleEndian.Uint32(header[len(brotliStart):]) < minProtocolSize {
		return ""
	}
	content, start := brotli.NewReader(resource), make([]byte, 256)
	if _, err := io.ReadFull(content, start); err != nil || start[0] != '{' || !bytes.Contains(start, []byte(`"domains"`)) {
		return ""
	}
	rest, err := io.ReadAll(io.LimitReader(content, MaxMessage))
	if err != nil {
		return ""
	}
	return string(start) + string(rest)
}
