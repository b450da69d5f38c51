package cdp

import (
	"bytes"
	"slices"
)

// maxClosingSize is more than the size of any command that closes tabs, so that longer messages need not be searched.
const maxClosingSize = 512

var closingMethods = [][]byte{[]byte(`"Target.closeTarget"`), []byte(`"Target.disposeBrowserContext"`), []byte(`"Page.close"`)}

// closesTabs reports whether a client's message may close tabs.
func closesTabs(message []byte) bool {
	return len(message) <= maxClosingSize && slices.ContainsFunc(closingMethods, func(method []byte) bool { return bytes.Contains(message, method) })
}

func (r *route) beforeClosing() {
	if r.BeforeClosing != nil {
		r.BeforeClosing()
	}
}
