package proc

// Strays describes the processes that remain from a tree whose owner has been killed.
type Strays struct {
	// Since is a process that started before all of them.
	Since ID
	// Mark is the variable, as NAME=value, that they inherited.
	Mark string
	// SharedMark is true if unrelated programs may have been given Mark too. In that case Mark identifies a
	// stray only if the process is an orphan or is in the command's session.
	SharedMark bool
	// Session is the session in which the command started. OwnSession is true if only the tree's processes are in it.
	Session    int
	OwnSession bool
	// KeepDaemons spares the orphans that are in another session, and their descendants.
	KeepDaemons bool
	Exempt      Exempt
}
