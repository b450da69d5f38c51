package rig

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Nobody is the id of the user nobody.
const Nobody = 65534

// As returns the arguments with which setpriv runs a program as another user, who needs no account.
func (r *Rig) As(uid int) []string {
	r.t.Helper()
	if Need(r.t, "setpriv"); os.Geteuid() != 0 {
		Lacks(r.t, "only root can run a program as another user")
	}
	return []string{fmt.Sprint("--reuid=", uid), fmt.Sprint("--regid=", uid), "--clear-groups"}
}

// Curl is a curl command that ignores the user's settings, and prints the response's status on a last line of its own.
var Curl = []string{"curl", "-q", "--silent", "--show-error", "--write-out", `\n%{http_code}`}

// CurlAs runs curl as another user, and returns the response.
func (r *Rig) CurlAs(uid int, args ...any) (status int, body string) {
	r.t.Helper()
	Need(r.t, "curl")
	printed := r.Exits(0, "setpriv", append([]any{r.As(uid), Curl}, args...)...).Stdout
	last := strings.LastIndexByte(printed, '\n')
	status, _ = strconv.Atoi(printed[last+1:])
	return status, printed[:last]
}
