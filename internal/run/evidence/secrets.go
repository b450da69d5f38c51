package evidence

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	redacted = "[redacted]"
	// minSecret is the length below which a value is taken for a setting, such as "1" or "true". To remove such a value
	// everywhere would ruin a log, and show what the value is.
	minSecret = 5
	// secretWords are the parts of a variable's or a flag's name that say that its value is secret.
	secretWords = `token|secret|passw|passphrase|pass\b|_pwd|key\b|key_|credential|auth\b|auth_|authorization|cookie|signature|private|session_?id|_pat\b|dsn`
)

// patterns are compiled only after a failure, because every launch would pay for them otherwise.
var patterns = sync.OnceValue(func() (p struct{ name, url, login, assignment, scheme, word *regexp.Regexp }) {
	p.name = regexp.MustCompile(`(?i)` + secretWords)
	p.url = regexp.MustCompile(`(?i)\b([a-z][a-z0-9+.-]*://)([^\s"<>/]*@)?([^\s"<>?#]*)([?#][^\s"<>]*)?`)
	p.login = regexp.MustCompile(`://([^\s/]+)@`)
	p.assignment = regexp.MustCompile(`(?i)((?:` + secretWords + `)[\w-]*["']?(?:=|: +|":))("[^"\n]*"|'[^'\n]*'|[^\s"']+)`)
	p.scheme = regexp.MustCompile(`(?i)\b((?:bearer|basic) +)[\w.~+/=-]{8,}|\b((?:set-)?cookie: +).*`)
	p.word = regexp.MustCompile(`\beyJ[\w.-]{16,}|\b[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\b|[A-Za-z0-9]{20,}`)
	return p
})

// Secrets holds the values that must not be published.
type Secrets []string

// FindSecrets returns the values that look secret among variables, which are given as NAME=VALUE, and a command's
// arguments: those with a telling name, and the passwords in URLs.
func FindSecrets(variables, args []string) (found Secrets) {
	p := patterns()
	for i, text := range slices.Concat(args, variables) {
		name, value, assigns := strings.Cut(text, "=")
		if !assigns && strings.HasPrefix(name, "-") && i+1 < len(args) {
			value = args[i+1]
		}
		if p.name.MatchString(name) && !strings.ContainsAny(name, " /") {
			found = append(found, value)
			found = append(found, strings.Split(value, "\n")...) // a log may have only one line of a key
		}
		for _, match := range p.login.FindAllStringSubmatch(text, -1) {
			login, err := url.PathUnescape(match[1])
			if err != nil {
				login = match[1]
			}
			found = append(found, passwordOf(match[1]), passwordOf(login), base64.StdEncoding.EncodeToString([]byte(login)))
		}
	}
	return found
}

// passwordOf returns the password of USER:PASSWORD, or all of a login that is just a token.
func passwordOf(login string) string { return login[strings.Index(login, ":")+1:] }

// Remove returns text without the secrets, and without anything else that may be one: the logins, queries and fragments
// of URLs, values that follow a telling name, and long random words. offstage's own secrets are all such words.
func (s Secrets) Remove(text string) string {
	var forms []string
	for _, secret := range s {
		if secret = strings.TrimSpace(secret); len(secret) >= minSecret {
			forms = append(forms, secret, url.QueryEscape(secret), url.PathEscape(secret))
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) }) // one secret may contain another
	for _, form := range forms {
		text = strings.ReplaceAll(text, form, redacted)
	}
	p := patterns()
	text = p.url.ReplaceAllStringFunc(text, func(address string) string {
		parts := p.url.FindStringSubmatch(address)
		scheme, login, place, query := parts[1], parts[2], parts[3], parts[4]
		if login != "" {
			login = redacted + "@"
		}
		if query != "" {
			query = query[:1] + redacted
		}
		return scheme + login + place + query
	})
	text = p.scheme.ReplaceAllString(text, "$1$2"+redacted)
	text = p.assignment.ReplaceAllString(text, "$1"+redacted)
	return p.word.ReplaceAllStringFunc(text, func(word string) string {
		if looksRandom(word) {
			return redacted
		}
		return word
	})
}

// looksRandom tells a long token from a long identifier, which has letters of both cases and at most one digit.
func looksRandom(word string) bool {
	digits := 0
	for _, r := range word {
		if r >= '0' && r <= '9' {
			digits++
		}
	}
	return digits > 1 || word == strings.ToUpper(word) || word == strings.ToLower(word) || strings.HasPrefix(word, "eyJ")
}
