package main

func init() { bugs = append(bugs, portBugs...) }

// portBugs are the bugs in the rules for stable ports.
var portBugs = []bug{
	{
		"stable: a restart forgets the ports", "restore.go",
		"m.stable.put(port)", "_ = port",
		"ports/stable ports/stable_range", true,
	},
	{
		"stable: a second port replaces the usual one", "stable.go",
		"s.byPort[a].First, s.byPort[b].First", "s.byPort[b].First, s.byPort[a].First",
		"ports/stable_busy ports/stable_race", true,
	},
	{
		"stable: another folder's port is taken before an unused one", "stable.go",
		"slices.Concat(unknown, second, usual)", "slices.Concat(second, usual, unknown)",
		"ports/stable ports/stable_busy", true,
	},
	{
		"stable: users share their ports", "callers.go",
		"r.purposesOf(user)", "r.purposesOf(\"\")",
		"ports/stable_requests", true,
	},
}
