//go:build linux

package parity

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"testing"
)

const driverPage = `<!doctype html><title>home</title>
<style>
	#menu span { display: none }
	@media (hover: hover) and (pointer: fine) { #menu:hover span { display: inline } }
</style>
<div id=menu>menu <span>open</span></div>
<input id=text> <input id=file type=file> <select id=choice><option>one<option>two</select>
<button id=ask onclick="document.title = prompt('name?')">ask</button>
<button id=twice ondblclick="this.textContent = 'double'" oncontextmenu="this.textContent = 'context'; return false">click</button>
<a id=popup href=/other target=_blank>popup</a> <a id=download href=/report>download</a>
<iframe id=frame src=/other></iframe>
<div style="height: 3000px"></div>
<script>
	// Noise does not compress, so it makes a screenshot of several megabytes.
	function noise() {
		const canvas = Object.assign(document.createElement("canvas"), { width: 700, height: 400 });
		const context = canvas.getContext("2d"), image = context.createImageData(700, 400);
		image.data.forEach((_, i) => { image.data[i] = i % 4 == 3 ? 255 : Math.random() * 256; });
		context.putImageData(image, 0, 0);
		document.body.prepend(canvas);
		scrollTo(0, 0);
	}
</script>`

// newDriverSite serves the pages that the Selenium, chromedp and go-rod scenarios visit.
func newDriverSite(t *testing.T) string {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			fmt.Fprint(w, driverPage)
		case "/report":
			w.Header().Set("Content-Disposition", "attachment; filename=report.txt")
			fmt.Fprint(w, "the report")
		case "/header":
			fmt.Fprintf(w, "<!doctype html><title>%s</title>", html.EscapeString(r.Header.Get("X-Test")))
		default:
			fmt.Fprint(w, "<!doctype html><title>other</title><p>other page")
		}
	}))
	t.Cleanup(site.Close)
	return site.URL
}
