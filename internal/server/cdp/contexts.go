package cdp

import (
	"bytes"
	"encoding/json"
)

const (
	createContext   = "Target.createBrowserContext"
	disposeOnDetach = "disposeOnDetach"
	// maxCreateContext is far longer than any such command, and saves searching a long message.
	maxCreateContext = 64 << 10
)

// keepContext returns the message to send to the browser in place of a client's. Playwright and chromedp ask for contexts
// that close when they disconnect, which is just when a person wants to see the pages of a failed script. If the lease
// keeps its pages, that wish is left out.
func keepContext(message []byte, keepsPages func() bool) []byte {
	if keepsPages == nil || len(message) > maxCreateContext || !bytes.Contains(message, []byte(disposeOnDetach)) {
		return message
	}
	var command, params map[string]json.RawMessage
	if json.Unmarshal(message, &command) != nil || string(command["method"]) != `"`+createContext+`"` ||
		json.Unmarshal(command["params"], &params) != nil || !keepsPages() {
		return message
	}
	delete(params, disposeOnDetach)
	command["params"], _ = json.Marshal(params)
	kept, _ := json.Marshal(command)
	return kept
}
