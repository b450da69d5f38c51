package main

// A bug is a deliberate change to a file of internal/lease, with the scenarios, if any, that must each detect it.
type bug struct {
	name, file   string
	right, wrong string
	scenarios    string
	simulator    bool // the simulator must detect it too
}

var bugs = []bug{
	{
		"a stop without a claim", "surfaces.go",
		// With no claim at all, making room for a waiter would loop and allocate until the test's timeout.
		"m.moveBrowser(s, browserStopping)", "if m.queue.all.len() > 0 { m.moveBrowser(s, browserStopping) }",
		"pdpp/01_idle_stop_race sweep/request_during_stop", true,
	},
	{
		"a stopping browser is leased", "capacity.go",
		"case s.leaving():", "case false:",
		"pdpp/01_idle_stop_race sweep/request_during_stop", true,
	},
	{
		"promoting before expiry", "machine.go",
		"m.alarms.fireDue(now)\n\tevent.apply(m)", "event.apply(m); m.schedule(); m.alarms.fireDue(now)",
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
		"a retained browser lapses", "policy.go",
		"!p.pinned && !p.shared", "!p.shared",
		"sweep/idle_exempt", true,
	},
	{
		"a leased browser lapses", "surfaces.go",
		"m.moveBrowser(s, browserLeased)", "m.moveBrowser(s, browserLeased); m.alarms.set(&s.alarm, m.now.Add(m.cfg.IdleTTL), func() { m.beginStop(s, ReasonIdleTTL) })",
		"sweep/idle_exempt pdpp/19_slow_probe", true,
	},
	{
		"idle stops come before reconciling", "sweep.go",
		"if m.sweep.listDeadline.isSet() {", "if false {",
		"sweep/already_gone", true,
	},
	{
		"a reclaim where a stop in flight would do", "pool.go",
		"freeing:    s.leaving() &&", "freeing: s.leaving() && s.Reason != ReasonIdleTTL &&",
		"sweep/promoted_after_idle_stop", true,
	},
	{
		"an idle stop is put down to pressure", "capacity.go",
		"case m.overdue(s):", "case false:",
		"sweep/idle_before_reclaim", true,
	},
	{
		"a failed stop is counted on", "pool.go",
		"s.leaving() && s.state != browserStopFailed", "s.leaving()",
		"sweep/one_stop_fails browsers/reclaim_fails", true,
	},
	{
		"a failed stop counts as confirmed", "surfaces.go",
		"if e.Err == nil {", "if true {",
		"sweep/stop_retries sweep/one_stop_fails", true,
	},
	{
		"a failed stop is not retried", "surfaces.go",
		"func() { m.emit(StopSurface{Surface: s.SurfaceRecord}) }", "func() {}",
		"sweep/stop_retries", true,
	},
	{
		"a place is free before the exit", "pool.go",
		"m.cfg.Browsers - len(m.pool.byID)", "m.cfg.Browsers - len(m.pool.byID) + m.pool.freeing",
		"pdpp/12_capacity_until_exit pdpp/11_failed_start", true,
	},
	{
		"the wait's deadline runs on into the start", "queue.go",
		"m.alarms.clear(&req.alarm)", "if req.Browser == nil { m.alarms.clear(&req.alarm) }",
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
		"a withdrawn request goes on starting", "pending.go",
		`len(req.tickets) == 1 && (req.Key == "" && req.unparks == nil || req.lease == nil)`, "len(req.tickets) == 1 && req.lease == nil",
		"pdpp/05_cancel_during_start", true,
	},
	{
		"a stale listing is believed", "sweep.go",
		"_, known := asked[found.ID]", "known := false",
		"pdpp/06_stale_listing", true,
	},
	{
		"an abandoned start serves nobody", "pool.go",
		"if f.transient && !s.leaving() {", "if f.transient && !s.leaving() && !s.starting() {",
		"pdpp/07_abandoned_start", true,
	},
	{
		"a launch in flight is reconciled", "sweep.go",
		"= !s.starting()", "= true",
		"pdpp/08_launch_in_flight", true,
	},
	{
		"a profile has two holders", "start.go",
		"m.setHolder(req.profile, l)", "",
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
		"a refusal is not announced", "pending.go",
		"if req.announced || req.lease != nil {", "if false {",
		"pdpp/14_silent_transitions", true,
	},
	{
		"only a tick reclaims for a waiter", "schedule.go",
		"m.pool.unused.len() == 0 &&", "(m.pool.unused.len() == 0 || h.announced && m.sweep.asked == nil) &&",
		"pdpp/15_release_reclaims", true,
	},
	{
		"priority is ignored", "queue.go",
		"return behind\n", "_ = behind\n",
		"pdpp/16_queue_order queue/order", true,
	},
	{
		"last come, first served", "queue.go",
		"req.place < other.place", "req.place > other.place",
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
		"a throwaway serves twice", "policy.go",
		"return policy{release: destroy}", "return policy{release: reset}",
		"browsers/throwaway", true,
	},
	{
		"a fixed browser lapses", "policy.go",
		"!p.pinned && !p.shared", "!p.pinned",
		"browsers/fixed", true,
	},
	{
		"a promised slot is given away", "schedule.go",
		"m.freeSlots() - m.queue.forSlot.len()", "m.freeSlots()",
		"queue/no_overtaking_a_reclaim", true,
	},
	{
		"a dirty desktop is handed out", "slots.go",
		"case e.Dirty:", "case false:",
		"slots/dirty", true,
	},
	{
		"a desktop that failed its check is handed out", "unused.go",
		"s.lost = s.lost || !e.Fit", "",
		"slots/check", true,
	},
	{
		"a desktop is not scrubbed", "slots.go",
		"default:\n\t\tm.prepare(s, s.spec)\n\t}\n}\n\nfunc (m *Machine) prepare", "default: s.state = desktopClean }}\nfunc (m *Machine) prepare",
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
		"if l.state == leaseRevoked {\n\t\t// The", "if l.state == leaseRevoked { return false\n// The",
		"keepers/end shutdown/everything", true,
	},
	{
		"a visited lease expires", "keepers.go",
		"if l.Visited {\n\t\t\tm.restartTTL(l)", "if false {\n\t\t\tm.restartTTL(l)",
		"", true,
	},
	{
		"a hosted browser outlives its lease", "policy.go",
		"r.StopsWith != \"\", ", "",
		"", true,
	},
	{
		"a revoked lease keeps its clients", "end.go",
		"m.emit(CutOff{Lease: l.ID, Why: text.Safe(why)})", "_ = text.Safe",
		"", true,
	},
	{
		"viewers outlive a lease", "end.go",
		"m.endViewers(Subject{Lease: l.ID}, why)", "",
		"", true,
	},
	{
		"bars are lost in a restart", "restore.go",
		"m.bars.add(bar)", "_ = bar",
		"", true,
	},
	{
		"a dismissal does not wait for the stop", "hosted.go",
		"s.StopsWith == e.Key && s.stopping()", "false && s.stopping()",
		"", true,
	},
	{
		"waiters are admitted during an outage", "machine.go",
		"} else if m.outage == nil {", "} else {",
		"", true,
	},
	{
		"no suspension in an outage", "outage.go",
		"m.emit(Suspend{Lease: l.ID})", "",
		"", true,
	},
	{
		"no reopening after an outage", "outage.go",
		"m.emit(Open{Lease: l.Record})", "",
		"", true,
	},
	{
		"a tree does not keep its lease", "end.go",
		"if len(l.Trees) > 0 {", "if false {",
		"", true,
	},
	{
		"a disconnect vouches for a tree", "pending.go",
		"m.dropConn(l, e.Conn, ReasonDisconnected)", "l.dropFinishedTrees(l.runnerOf[e.Conn]); m.dropConn(l, e.Conn, ReasonDisconnected)",
		"", true,
	},
	{
		"a runner does not rejoin", "keepers.go",
		"m.rejoin(l, e.Conn, e.Client)", "",
		"", true,
	},
	{
		"a foreign browser is adopted", "restore.go",
		"if record.Foreign(m.cfg.Allocator) {", "if false {",
		"", true,
	},
	{
		"a foreign browser is stopped as an orphan", "sweep.go",
		" && m.findForeign(found.ID) < 0", "",
		"", true,
	},
	{
		"a successor may end a fixed lease", "foreign.go",
		"(!s.policy().shared || s.lease != nil)", "!s.policy().shared",
		"", true,
	},
	{
		"a desktop that is still starting is lent to any request", "early.go",
		"l != nil && l.request.Early &&", "l != nil &&",
		"slots/early", true,
	},
	{
		"a browser in use is parked", "parking.go",
		"l.quietSince = m.now; l.browserUses > 0 {", "l.quietSince = m.now; l.asks > 0 {",
		"parking/in_use", true,
	},
	{
		"a use does not call off parking", "parking.go",
		"l.rested, l.leaving = false, false", "l.rested = false",
		"parking/called_off_by_use", true,
	},
	{
		"a browser that is downloading is parked", "parking.go",
		"case e.Downloading:", "case false:",
		"parking/download", true,
	},
	{
		"a browser is parked for a waiter that has gone", "parking.go",
		"case m.profileWanted(l), l.couldMakeRoom() && (m.capacityWanted() || m.capWanted(m.users[l.User])):", "default:",
		"parking/called_off", true,
	},
	{
		"a browser is parked before ParkAfter", "parking.go",
		"min(m.cfg.ParkAfter, m.cfg.IdleTTL)", "min(m.cfg.ParkAfter, m.cfg.IdleTTL)/2",
		"parking/for_room", true,
	},
	{
		"nothing is parked for a waiter's place", "parking.go",
		"l != nil && !l.saving && m.capacityWanted()", "l != nil && false",
		"parking/for_room", true,
	},
	{
		"a crash ends a lease that should be parked", "surfaces.go",
		"case l.OnDemand != nil && l.state != leaseRevoked:", "case false:",
		"ondemand/crash", true,
	},
	{
		"a private profile is erased while its lease is parked", "ondemand.go",
		" && m.leases[ID(id)] == nil", " && id != 0",
		"ondemand/copy", true,
	},
	{
		"a private profile outlives a crash of the broker", "restore.go",
		"m.emit(ListProfiles{})", "",
		"ondemand/restart_erases", true,
	},
	{
		"a parked lease gets a browser during an outage", "ondemand.go",
		"if m.outage != nil { //", "if false { //",
		"ondemand/outage", true,
	},
	{
		"an open lease expires while it is in use", "open.go",
		"if l.inUse() {", "if false {",
		"open/idle_timeout", true,
	},
	{
		"two open leases have one name after a restart", "restore.go",
		"m.names[l.Name] = &request{lease: l}", "",
		"open/reopen", true,
	},
	{
		"an open lease's request ends with its first client", "pending.go",
		"if len(req.conns()) == 1 {", "if true {",
		"open/reopen_waiting", true,
	},
	{
		"a request for help does not keep a browser from being parked", "asks.go",
		"l.asks += change\n\tm.use(l, true, change)", "l.asks += change; l.browserUses += change",
		"help/keeps", true,
	},
}
