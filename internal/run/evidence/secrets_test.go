package evidence

import "testing"

func TestSecretsAreRemovedAndTheRestIsKept(t *testing.T) {
	secrets := FindSecrets(
		[]string{"API_KEY=open sesame", "HOME=/home/ada", "PWD=/home/ada/app", "USE_TOKEN=1", "https_proxy=http://ada:p%40ss-word@proxy.test:3128", "SSH_KEY=first line\nsecond line"},
		[]string{"deploy", "--password", "hunter22", "--token=sk-short", "--shard", "third"})
	for text, want := range map[string]string{
		"open sesame, open+sesame, open%20sesame":          "[redacted], [redacted], [redacted]",
		"p@ss-word p%40ss-word YWRhOnBAc3Mtd29yZA==":       "[redacted] [redacted] [redacted]",
		"hunter22 sk-short second line":                    "[redacted] [redacted] [redacted]",
		`"https://bob:a@b@a.test/app.js?v=1#x" (12)`:       `"https://[redacted]@a.test/app.js?[redacted]" (12)`,
		"ws://127.0.0.1:1/cdp/QWERTYUIOPASDFGHJKLZXCVBNM/": "ws://127.0.0.1:1/cdp/[redacted]/",
		"Authorization: Bearer abc.def-ghi":                "Authorization: [redacted] [redacted]",
		"Cookie: a=1; b=2\nnext":                           "Cookie: [redacted]\nnext",
		`{"access_token":"abc", "password": "d e"}`:        `{"access_token":[redacted], "password": [redacted]}`,
		"00112233445566778899aabbccddeeff":                 "[redacted]",
		"eyJhbGciOiJub25lIn0.e30.c2ln":                     "[redacted]",

		"1 in /home/ada/app, third": "",
		"[1:2:0102/030405.678:ERROR:gpu/gles2_cmd_decoder_passthrough.cc:9] GpuControl.CreateCommandBufferInProcess": "",
	} {
		if want == "" {
			want = text
		}
		if got := secrets.Remove(text); got != want {
			t.Errorf("%q became %q, not %q", text, got, want)
		}
	}
}
