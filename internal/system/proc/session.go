package proc

import "fmt"

// CheckSession returns an error if a client cannot use the desktops of a broker. On Windows a desktop belongs to one
// session, while the broker's pipe is open to all of them. A broker that was started over SSH or by a service is in session 0.
func CheckSession(broker, client int) error { return checkSession(sessionOf, broker, client) }

func checkSession(sessionOf func(pid int) (session uint32, known bool), broker, client int) error {
	theirs, known := sessionOf(broker)
	ours, alsoKnown := sessionOf(client)
	if !known || !alsoKnown || theirs == ours {
		return nil
	}
	where := fmt.Sprint("Windows session ", theirs)
	if theirs == 0 {
		where += " (that of SSH and services)"
	}
	return fmt.Errorf("the broker runs in %s, so programs in your session %d cannot use its desktops; "+
		"run `offstage stop` and try again from here, or give this session a broker of its own with OFFSTAGE_PIPE", where, ours)
}
