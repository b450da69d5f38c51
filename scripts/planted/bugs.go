package main

// A bug is a change to a file of internal/lease, and the scenarios that must each notice it.
type bug struct {
	name, file   string
	right, wrong string
	scenarios    string
	simulator    bool // it must notice too
}

var bugs = []bug{
	{
		"a stop without a claim", "surfaces.go",
		"m.move(s, protocol.SurfaceStopping)", "",
		"pdpp/01_idle_stop_race sweep/request_during_stop", true,
	},
	{
		"a stopping browser is leased", "capacity.go",
		"case s.leaving():", "case false:",
		"pdpp/01_idle_stop_race sweep/request_during_stop", true,
	},
	{
		"promoting before expiry", "machine.go",
		"m.alarms.ringDue(now)\n\tevent.apply(m)", "event.apply(m); m.schedule(); m.alarms.ringDue(now)",
		"sweep/overdue_waiter keepers/ttl_overdue", true,
	},
	{
		"no idle stop", "machine.go",
		"m.stopIdle()", "",
		"sweep/idle sweep/promoted_after_idle_stop", true,
	},
	{
		"a stop is not stored", "surfaces.go",
		"m.write(DropSurface{Surface: s.SurfaceRecord, At: m.now})", "",
		"sweep/idle sweep/one_stop_fails pdpp/14_silent_transitions", true,
	},
	{
		"a retained browser lapses", "surfaces.go",
		"s.idle() && !s.Retained &&", "s.idle() &&",
		"sweep/idle_exempt", true,
	},
	{
		"a leased browser lapses", "surfaces.go",
		"m.move(s, protocol.SurfaceLeased)", "m.move(s, protocol.SurfaceLeased); m.alarms.set(&s.alarm, m.now.Add(m.cfg.IdleTTL), func() { m.claim(s, ReasonIdleTTL) })",
		"sweep/idle_exempt pdpp/19_slow_probe", true,
	},
	{
		"idle stops come before reconciling", "sweep.go",
		"if m.sweep.patience.isSet() {", "if false {",
		"sweep/already_gone", true,
	},
	{
		"a reclaim where a stop in flight would do", "pool.go",
		"coming:  s.leaving() &&", "coming: s.leaving() && s.Reason != ReasonIdleTTL &&",
		"sweep/promoted_after_idle_stop", true,
	},
	{
		"an idle stop is put down to pressure", "capacity.go",
		"case m.overdue(s):", "case false:",
		"sweep/idle_before_reclaim", true,
	},
	{
		"a failed stop is counted on", "pool.go",
		"s.leaving() && s.failures == 0", "s.leaving()",
		"sweep/one_stop_fails browsers/reclaim_fails", true,
	},
	{
		"a failed stop counts as confirmed", "surfaces.go",
		"if e.Err == nil {\n\t\tm.drop(s)", "if true { m.drop(s)",
		"sweep/stop_retries sweep/one_stop_fails", true,
	},
	{
		"a failed stop is not retried", "surfaces.go",
		"func() { m.emit(StopSurface{Surface: s.SurfaceRecord}) }", "func() {}",
		"sweep/stop_retries", true,
	},
	{
		"a place is free before the exit", "pool.go",
		"m.cfg.Browsers - len(m.pool.byID)", "m.cfg.Browsers - len(m.pool.byID) + m.pool.coming",
		"pdpp/12_capacity_until_exit pdpp/11_failed_start", true,
	},
	{
		"the wait's deadline runs on into the start", "queue.go",
		"m.alarms.clear(&a.alarm)", "if a.Browser == nil { m.alarms.clear(&a.alarm) }",
		"pdpp/03_start_clock", true,
	},
	{
		"a start has no deadline", "surfaces.go",
		"m.now.Add(m.cfg.StartTimeout)", "m.now.Add(time.Hour)",
		"pdpp/11_failed_start pdpp/13_unpolled_start", true,
	},
	{
		"a listing's error means gone", "sweep.go",
		"if e.Err != nil {", "if false {",
		"pdpp/04_listing_error pdpp/19_slow_probe", true,
	},
	{
		"a withdrawn request goes on starting", "asker.go",
		`len(a.tickets) == 1 && (a.Key == "" || a.lease == nil)`, "len(a.tickets) == 1 && a.lease == nil",
		"pdpp/05_cancel_during_start", true,
	},
	{
		"a stale listing is believed", "sweep.go",
		"_, known := asked[found.ID]", "known := false",
		"pdpp/06_stale_listing", true,
	},
	{
		"an abandoned start serves nobody", "pool.go",
		"if f.passing && !s.leaving() {", "if f.passing && !s.leaving() && !s.starting() {",
		"pdpp/07_abandoned_start", true,
	},
	{
		"a launch in flight is reconciled", "sweep.go",
		"= !s.starting()", "= true",
		"pdpp/08_launch_in_flight", true,
	},
	{
		"a profile has two holders", "start.go",
		"m.setHolder(a.profile, l)", "",
		"pdpp/09_one_holder", true,
	},
	{
		"a TTL is not enforced", "keepers.go",
		"m.dropTTL(l, ReasonExpired)", "",
		"pdpp/10_leased_for_ever keepers/ttl", true,
	},
	{
		"a late start revives a browser", "surfaces.go",
		"case s == nil || !s.starting():", "case s == nil:",
		"pdpp/11_failed_start shutdown/while_starting", true,
	},
	{
		"a refusal is not announced", "asker.go",
		"if a.announced || a.lease != nil {", "if false {",
		"pdpp/14_silent_transitions", true,
	},
	{
		"only a tick reclaims for a waiter", "schedule.go",
		"m.pool.unused.len() == 0 &&", "(m.pool.unused.len() == 0 || a.announced && m.sweep.asked == nil) &&",
		"pdpp/15_release_reclaims", true,
	},
	{
		"priority is ignored", "queue.go",
		"return behind\n", "_ = behind\n",
		"pdpp/16_queue_order queue/order", true,
	},
	{
		"last come, first served", "queue.go",
		"a.arrival < b.arrival", "a.arrival > b.arrival",
		"queue/order", true,
	},
	{
		"ids start again with the broker", "restore.go",
		"m.leaseIDs.restore(e.Counters)", "",
		"pdpp/17_fencing", true,
	},
	{
		"a lease's addresses outlive it", "start.go",
		"m.emit(Close{Lease: l.ID})", "",
		"pdpp/17_fencing", true,
	},
	{
		"an ended lease stays in the store", "end.go",
		"m.write(DropLease{Lease: l.ID})", "",
		"pdpp/18_history", true,
	},
	{
		"a browser that has gone stays listed", "sweep.go",
		"if !asked[s.ID] || listed[s.ID]", "if !asked[s.ID] || listed[s.ID] || s.idle()",
		"pdpp/20_one_truth sweep/already_gone", true,
	},
	{
		"an orphan is left running", "sweep.go",
		"if !known &&", "if false && !known &&",
		"sweep/orphan", true,
	},
	{
		"sweeps overlap", "sweep.go",
		"if m.sweep.asked != nil {", "if false {",
		"sweep/slow_listing", true,
	},
	{
		"retention takes the last place", "profiles.go",
		"others < m.cfg.Browsers-1", "others < m.cfg.Browsers",
		"browsers/retain_limit", true,
	},
	{
		"the most recently used is reclaimed", "pool.go",
		"a.idleSince.Compare(b.idleSince)", "b.idleSince.Compare(a.idleSince)",
		"browsers/reclaim", true,
	},
	{
		"a throwaway serves twice", "surfaces.go",
		`, s.Profile == "" && used && !m.cfg.Fixed:`, ":",
		"browsers/throwaway", true,
	},
	{
		"a fixed browser lapses", "surfaces.go",
		"!s.Retained && !m.cfg.Fixed }", "!s.Retained }",
		"browsers/fixed", true,
	},
	{
		"a promised slot is given away", "schedule.go",
		"m.freeSlots() - m.queue.forSlot.len()", "m.freeSlots()",
		"queue/no_overtaking_a_reclaim", true,
	},
	{
		"a dirty desktop is handed out", "slots.go",
		"if e.Dirty {", "if false {",
		"slots/dirty", true,
	},
	{
		"a desktop is not scrubbed", "slots.go",
		"default:\n\t\tm.prepare(s, s.spec)\n\t}\n}\n\nfunc (m *Machine) prepare", "default: s.state = clean }}\nfunc (m *Machine) prepare",
		"slots/scrub", true,
	},
	{
		"a restored lease's ports are leased again", "restore.go",
		"m.ports[port] = true", "_ = port",
		"restart/leases", true,
	},
	{
		"a hold is acknowledged before it is stored", "keepers.go",
		"m.emit(Reply{Ticket: e.Ticket, Durable: true})", "m.emit(Reply{Ticket: e.Ticket})",
		"restart/stored_first", true,
	},
	{
		"an adopted browser keeps its tabs", "restore.go",
		"m.tidy(s)", "",
		"restart/tidy_in_flight", true,
	},
	{
		"a stranger's process is ended", "end.go",
		"if h.Shim {\n", "if true {\n",
		"keepers/end", true,
	},
	{
		"a lease is reissued under a running command", "end.go",
		"if l.Revoked != \"\" {\n\t\t// Its", "if l.Revoked != \"\" { return false\n// Its",
		"keepers/end shutdown/everything", true,
	},
}
