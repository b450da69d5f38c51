package main

func init() { bugs = append(bugs, userBugs...) }

// userBugs are the bugs in the rules for named users.
var userBugs = []bug{
	{
		"users: they share their profiles and keys", "callers.go",
		"if user == \"\" && !strings.HasPrefix(name, userPrefix) || name == \"\" {", "if true {",
		"users/names", true,
	},
	{
		"users: a member finds another user's lease", "callers.go",
		"l != nil && by.seesLease(l)", "l != nil",
		"users/sight users/use", true,
	},
	{
		"users: a member finds another user's browser", "callers.go",
		"s != nil && by.Sees(s.user())", "s != nil",
		"users/sight", true,
	},
	{
		"users: a waiter is told who holds the browsers", "blockers.go",
		"} else if !by.IsAdmin() {", "} else if false {",
		"users/sight", true,
	},
	{
		"users: a member gets a desktop", "users.go",
		"case n.slot || r.Log", "case r.Log",
		"users/members", true,
	},
	{
		"users: a member's browser is not confined", "pending.go",
		"n.wanted.Confined = m.confines(u)", "",
		"users/spares", true,
	},
	{
		"users: a removed user keeps a retained browser", "users.go",
		"if s.user() == u.Name {", "if false {",
		"users/remove", true,
	},
	{
		"users: a removal is not stored", "users.go",
		"m.write(DropUser{Name: u.Name})", "",
		"users/add", true,
	},
	{
		"users: a cap is ignored", "turns.go",
		"case u.atCap():", "case false:",
		"users/cap", true,
	},
	{
		"users: a reservation does not count against the cap", "turns.go",
		"u.charged+u.reserved.len() >= u.Browsers", "u.charged >= u.Browsers",
		"users/cap_reserved", true,
	},
	{
		"users: a waiter at its cap holds up the others", "schedule.go",
		"return first.request",
		"if front := m.queue.all.first(); m.capped(front) && first.request != nil && first.user != front.user { return nil }; return first.request",
		"users/cap", true,
	},
	{
		"users: nothing is parked for a waiter at its cap", "parking.go",
		"!l.saving && m.capWanted(u)", "l != nil && false",
		"users/cap_parks", true,
	},
	{
		"users: they do not take turns", "turns.go",
		"h.background() == other.background() && h.lastTurn != other.lastTurn", "false",
		"users/turns users/turns_reserved", true,
	},
	{
		"users: a turn is not given back", "queue.go",
		"req.returnTurn()", "",
		"users/turn_given_back", false,
	},
}
