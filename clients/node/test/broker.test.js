import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { Broker, BrokerError, leaseSlot } from "@offstage-dev/client";
import { FIRST_PORT, LINGER, WINDOWS, connect, enter, script, until } from "./world.js";

test("a lease has a slot, a desktop and the ports asked for, until it is released", async (t) => {
  enter(t);
  const broker = await connect(t, { client: "lanes" });
  assert.ok(broker instanceof Broker);
  const a = await broker.lease({ tag: "first é\n", port: true });
  const b = await broker.lease({ desktop: false, ports: 2 });
  assert.deepEqual([a.slot, a.desktop, a.port], [1, `${process.env.OFFSTAGE_PREFIX}1`, FIRST_PORT]);
  assert.deepEqual([b.slot, b.desktop, b.ports, b.env.OFFSTAGE_SLOT], [2, "", [FIRST_PORT + 1, FIRST_PORT + 2], "2"]);
  const status = await broker.status();
  assert.equal(status.leases[0].tag, "first é\n");
  assert.ok(status.connections.some(({ client, pid }) => client === "lanes" && pid === process.pid));

  await broker.release(a.lease);
  await b[Symbol.asyncDispose]();
  assert.deepEqual((await broker.status()).leases, []);
  await b.release();
  await assert.rejects(broker.release(a.lease), { code: "no-lease" });
});

test("a Wayland lease's variables lead to its compositor", { skip: WINDOWS }, async (t) => {
  enter(t);
  const broker = await connect(t);
  const { env, release } = await broker.lease({ desktop_kind: "wayland", screen: "640x480", scale: 2 });
  const [output] = JSON.parse(execFileSync("swaymsg", ["-t", "get_outputs"], { env: { ...process.env, ...env }, encoding: "utf8" }));
  assert.deepEqual([output.current_mode.width, output.scale, env.XDG_SESSION_TYPE], [640, 2, "wayland"]);
  assert.equal((await broker.status()).slots[0].desktop_kind, "wayland");
  await release();
});

test("a name keeps its stable port", async (t) => {
  enter(t);
  const broker = await connect(t);
  const first = await broker.lease({ desktop: false, stable_ports: ["WEB", "DB"] });
  await first.release();
  const second = await broker.lease({ desktop: false, stable_ports: ["DB", "WEB"] });
  assert.deepEqual(second.ports, [first.ports[1], first.ports[0]]);
  await assert.rejects(broker.lease({ dpi: 1 }), { message: /dpi/ });
});

test("a refusal is a BrokerError with its code, and costs no lease", async (t) => {
  enter(t);
  const broker = await connect(t, { args: ["--max", "1"] });
  const { lease } = await broker.lease({ desktop: false });
  await assert.rejects(broker.lease(), (error) => error instanceof BrokerError && error.code === "full");
  await assert.rejects(broker.lease({ wait_ms: 1 }), { code: "wait-timeout" });
  await assert.rejects((await connect(t)).release(lease), { code: "not-yours" });
  await assert.rejects(broker.request({ op: "dance" }), { code: "unknown-op", message: /dance/ });
  await assert.rejects(broker.lease({ tag: "é".repeat(33_000) }), { code: "too-long" });
  // @ts-expect-error a misspelt option
  await assert.rejects(broker.lease({ waitMs: 1 }), { code: "bad-request", message: /"waitMs".*wait_ms/ });
  // @ts-expect-error a misspelt option
  await assert.rejects(broker.lease({ browser: { headles: true } }), { code: "bad-request", message: /"headles"/ });
  // @ts-expect-error a port cannot be chosen
  await assert.rejects(broker.lease({ port: 8080 }), { code: "bad-request", message: /port must be true or false/ });
  assert.equal((await broker.status()).leases[0].lease, lease);
});

test("a waiting lease holds up no other request, and can be withdrawn", async (t) => {
  enter(t, { OFFSTAGE_MAX: "1" });
  const broker = await connect(t);
  const first = await broker.lease({ desktop: false });
  const impatient = new AbortController();
  const withdrawn = broker.lease({ desktop: false, wait: true, signal: impatient.signal });
  const next = broker.lease({ desktop: false, wait: true, tag: "next" });
  assert.equal((await broker.status()).waiting, 2);
  impatient.abort();
  await assert.rejects(withdrawn, { name: "AbortError" });
  await until("the withdrawal", async () => (await broker.status()).waiting === 1);
  await first.release();
  assert.equal((await next).slot, 1);
});

test("onWait says what its own request waits for", async (t) => {
  enter(t, { OFFSTAGE_MAX: "1" });
  const broker = await connect(t);
  /** @type {string[][]} */
  const waits = [];
  const take = (/** @type {string} */ tag) => broker.lease({ tag, desktop: false, wait: true, onWait: (message) => waits.push([tag, message]) });
  const first = await take("first");
  const later = ["second", "third"].map((tag) => take(tag).then((lease) => lease.release()));
  await until("both to be told", () => waits.length >= 2);
  await Promise.all([first.release(), ...later]);
  assert.deepEqual(waits.map(([tag]) => tag), ["second", "third"]);
  for (const [tag, message] of waits) assert.match(message, new RegExp(`${tag}.* is waiting for a slot`));
});

test("a grant that crosses its withdrawal is given back", async (t) => {
  enter(t, { OFFSTAGE_MAX: "1" });
  const broker = await connect(t);
  const impatient = new AbortController();
  const withdrawn = broker.lease({ desktop: false, signal: impatient.signal });
  impatient.abort();
  await assert.rejects(withdrawn, { name: "AbortError" });
  assert.equal((await broker.lease({ desktop: false, wait_ms: 60_000 })).lease, 2);
});

test("closing ends the connection's leases and waits, and is no loss", async (t) => {
  enter(t, { OFFSTAGE_MAX: "1" });
  const broker = await connect(t);
  broker.onLost = () => assert.fail("onLost was called");
  const lease = await broker.lease({ desktop: false });
  const waiting = assert.rejects(broker.lease({ wait: true }), { code: "lost" });
  await broker[Symbol.asyncDispose]();
  await waiting;
  await assert.rejects(broker.status(), { code: "lost", message: /closed/ });
  await lease.release();
  const other = await connect(t);
  await until("the lease's end", async () => (await other.status()).leases.length === 0);
});

test("onLost tells of a broker that was stopped", async (t) => {
  enter(t);
  const broker = await connect(t);
  /** @type {string[]} */
  const losses = [];
  broker.onLost = (cause) => losses.push(cause.code);
  await (await connect(t)).stop();
  await until("the loss", () => losses.length > 0);
  await assert.rejects(broker.status(), { code: "lost" });
  assert.deepEqual(losses, ["lost"]);
});

test("leaseSlot shares one connection, tells of its loss, and brings the broker back as it was", async (t) => {
  enter(t);
  const broker = await connect(t, { args: ["--max", "3"] });
  /** @type {string[]} */
  const lost = [];
  const take = (/** @type {string} */ tag) => leaseSlot({ tag, desktop: false, onLost: () => lost.push(tag) });
  const holder = script(t, LINGER);
  const [, released, handed] = await Promise.all(["kept", "released", "handed"].map(take));
  await released.release();
  await handed.handTo(holder.child.pid);
  assert.equal((await broker.status()).connections.filter(({ client }) => client.endsWith(".js")).length, 1);

  process.kill(broker.hello.pid, "SIGKILL");
  await until("the loss", () => lost.length > 0);
  assert.deepEqual(lost, ["kept"]);
  await take("later");
  const status = await (await connect(t)).status();
  assert.deepEqual([status.broker.max, status.leases.map(({ tag }) => tag)], [3, ["handed", "later"]]);
});

test("a wait of leaseSlot's outlasts a restart, but not a stop", async (t) => {
  enter(t, { OFFSTAGE_MAX: "1" });
  const holder = script(t, LINGER);
  await (await leaseSlot({ desktop: false })).handTo(holder.child.pid);
  const queued = async () => {
    const broker = await connect(t);
    await until("the wait", async () => (await broker.status()).waiting === 1);
    return broker;
  };
  const waiter = script(t, `console.log((await offstage.leaseSlot({ desktop: false })).slot);` + LINGER);
  await (await queued()).request({ op: "restart" }).catch(() => {}); // the reply may be cut off
  await queued();
  holder.child.stdin.end();
  assert.equal(await waiter.line(), "1");

  const refused = assert.rejects(leaseSlot({ desktop: false }), { code: "lost", message: /stopped/ });
  await (await queued()).stop();
  await refused;
  await assert.rejects(connect(t, { start: false }), { code: "no-broker" });
});

test("a lease that is handed on outlasts its taker, and ends with its process", async (t) => {
  enter(t);
  const broker = await connect(t);
  const holder = script(t, LINGER);
  const taker = script(t, `const { handTo } = await offstage.leaseSlot({ port: true }); console.log(await handTo(${holder.child.pid}));`);
  assert.equal(await taker.line(), "true");
  await taker.succeeds();
  const [{ holds, connected }] = (await broker.status()).leases;
  assert.deepEqual([holds, connected], [[holder.child.pid], false]);
  holder.child.stdin.end();
  await holder.succeeds();
  await until("the lease's end", async () => (await broker.status()).leases.length === 0);

  for (const pid of [holder.child.pid, undefined, NaN]) {
    assert.equal(await (await broker.lease({ desktop: false })).handTo(pid), false);
  }
  assert.deepEqual((await broker.status()).leases, []);
});

test("Node stays for a reply, but not for a lease or a withdrawn wait", async (t) => {
  enter(t, { OFFSTAGE_MAX: "1" });
  const broker = await connect(t);
  const first = await broker.lease({ desktop: false });
  await script(t, `await offstage.leaseSlot({ signal: AbortSignal.timeout(200) }).catch(() => {});`).succeeds();
  const waiter = script(t, `console.log((await offstage.leaseSlot({ tag: "patient", desktop: false })).slot);`);
  await until("the wait", async () => (await broker.status()).waiters.some(({ tag }) => tag === "patient"));
  await first.release();
  assert.equal(await waiter.line(), "1");
  await waiter.succeeds();
  await until("the lease's end", async () => (await broker.status()).leases.length === 0);
});
