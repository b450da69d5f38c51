package run

import "github.com/offstage-dev/offstage/internal/system/proc"

// record starts the recordings and the observer that start asks for. On failure it sends a report and returns false.
// They keep running after the command's tree has ended, until stop is called.
func (o *owner) record(start startMsg) (stop func(), ok bool) {
	err := start.Capture.makeVideoFolders()
	if err == nil {
		o.observer, err = observe(start, launchApart)
	}
	if err != nil {
		o.link.send(report{Status: StatusFailed, Failure: "cannot record: " + err.Error()})
	}
	return o.observer.close, err == nil
}

// launchApart starts a program in a job of its own, which ends with this shim but not with the command.
func launchApart(c proc.Command) (child *proc.Child, kill func(), err error) {
	tree, err := proc.NewTree()
	if err == nil {
		child, err = tree.Start(c)
	}
	return child, func() { tree.Kill(nil) }, err
}
