import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { connectBroker, leaseSlot } from "@offstage-dev/client";
import { LINGER, WINDOWS, connect, enter, fake, script, until, vacantPipe } from "./world.js";

const OFFSTAGED = (process.env.PATH ?? "")
  .split(path.delimiter)
  .map((folder) => path.resolve(folder, WINDOWS ? "offstaged.exe" : "offstaged"))
  .find((file) => fs.existsSync(file)) ?? assert.fail("offstaged is not on PATH; run make test-node");

/**
 * Answers as the original tbbroker does.
 * @type {Parameters<typeof fake>[1]}
 */
function tbbroker({ id, op }, socket) {
  const fields = op === "hello" ? { protocol: 1, version: "1.0" } : { lease: 1, slot: 1, desktop: "tbpool-1", port: 48000 };
  socket.write(JSON.stringify({ id, ok: true, ...fields }) + "\n");
}

/**
 * Returns the source of connect options whose start command succeeds but starts nothing: Node runs the file "start" in the
 * working folder.
 * @param {string} folder
 */
function idleStart(folder) {
  fs.writeFileSync(path.join(folder, "start"), `require("fs").appendFileSync("starts", process.argv.slice(2).join(" "));`);
  return `{ exe: process.execPath, args: ["--max", "2"], pipe: (process.chdir(${JSON.stringify(folder)}), process.env.FAKE) }`;
}

test("clients that start the broker at once get the same one, which outlives them", async (t) => {
  enter(t);
  const source = `const b = await offstage.connectBroker(); console.log(b.hello.pid); console.log((await b.lease({ desktop: false })).slot);`;
  const clients = [1, 2, 3, 4].map(() => script(t, source + LINGER));
  const pids = await Promise.all(clients.map(({ line }) => line()));
  assert.deepEqual((await Promise.all(clients.map(({ line }) => line()))).sort(), ["1", "2", "3", "4"]);
  for (const { child, succeeds } of clients) {
    child.stdin.end();
    await succeeds();
  }
  const { hello } = await connect(t, { start: false });
  assert.deepEqual(new Set(pids), new Set([String(hello.pid)]));
});

test("it finds the pipe that the command line finds", async (t) => {
  const name = `other-${process.pid}`;
  fs.writeFileSync(path.join(enter(t), "config.toml"), `\ufeffpipe = "${name}" # mine\r\n`);
  const { hello } = await connect(t);
  const { broker } = JSON.parse(execFileSync("offstaged", ["status", "--pipe", name], { encoding: "utf8" }));
  assert.equal(hello.pid, broker.pid);
  assert.equal((await connect(t, { pipe: name, start: false })).hello.pid, broker.pid);
  assert.equal((await connect(t, { pipe: broker.pipe, exe: "not needed" })).hello.pid, broker.pid);
});

test("a broker that it starts knows that nobody started it on purpose", async (t) => {
  enter(t);
  await connect(t);
  assert.equal(JSON.parse(execFileSync("offstaged", ["status"], { encoding: "utf8" })).broker.automatic, true);
});

if (process.platform === "linux") {
  test("a home may be too long for a socket's address", async (t) => {
    enter(t, { OFFSTAGE_HOME: "deep".repeat(30) });
    assert.match((await (await connect(t)).status()).broker.pipe, /(deep){30}/);
  });
}

if (WINDOWS) {
  test("with no settings it starts the installed tbbroker.exe, on tbbroker's pipe", async (t) => {
    const installed = path.join(enter(t), "tbbroker", "tbbroker.exe");
    fs.mkdirSync(path.dirname(installed));
    fs.copyFileSync(OFFSTAGED, installed);
    const user = `node-${process.pid}`;
    const client = script(t, `
      delete process.env.OFFSTAGE_HOME;
      Object.assign(process.env, { PATH: "", USERNAME: "${user}" });
      const broker = await offstage.connectBroker();
      console.log((await broker.status()).broker.pipe);
      await broker.stop();`);
    assert.equal(await client.line(), `\\\\.\\pipe\\tbbroker-${user}`);
    await client.succeeds();
  });

  test("with a home it passes over the original tbbroker.exe for offstaged", async (t) => {
    const home = enter(t);
    // A copy of Node stands in for the original tbbroker: it runs the file that the command names.
    const installed = path.join(home, "tbbroker", "tbbroker.exe");
    fs.mkdirSync(path.dirname(installed));
    fs.copyFileSync(process.execPath, installed);
    for (const command of ["pipe", "start"]) fs.writeFileSync(path.join(home, command), "process.exit(2);");
    const client = script(t, `process.chdir(process.env.OFFSTAGE_HOME); console.log((await offstage.connectBroker()).hello.pid);`);
    assert.equal(await client.line(), String((await connect(t, { exe: OFFSTAGED, start: false })).hello.pid));
    await client.succeeds();
  });
}

test("a broker that cannot be had is explained, and can be tried again", async (t) => {
  const home = enter(t);
  await assert.rejects(connectBroker({ start: false }), { code: "no-broker", message: /no broker answers at/ });
  await assert.rejects(connectBroker({ args: ["--max", "0"] }), { code: "no-broker", message: /--max "0".*1 to 256$/ });
  process.env.PATH = home;
  await assert.rejects(leaseSlot(), { code: "no-broker", message: /offstaged was not found; install/ });
  process.env.TBBROKER_EXE = OFFSTAGED;
  assert.equal((await leaseSlot({ desktop: false })).slot, 1);
});

test("after one start it retries a missing pipe, but not for ever", async (t) => {
  const home = enter(t);
  const pipe = (process.env.FAKE = vacantPipe());
  const source = `console.log(await offstage.connectBroker(${idleStart(home)}).then(({ hello }) => hello.version, ({ code }) => code));`;
  const patient = script(t, source);
  await until("the start", () => fs.existsSync(path.join(home, "starts")));
  await sleep(400); // the client must keep retrying during this delay
  await fake(t, tbbroker, pipe);
  assert.equal(await patient.line(), "1.0");
  assert.equal(fs.readFileSync(path.join(home, "starts"), "utf8"), `--pipe ${pipe} --max 2`);

  process.env.FAKE = vacantPipe();
  const doomed = script(t, source);
  assert.equal(await doomed.line(), "no-broker");
  await Promise.all([patient.succeeds(), doomed.succeeds()]);
});

test("an older broker serves what it can, and is not asked for the rest", async (t) => {
  enter(t);
  const broker = await connect(t, { pipe: await fake(t, tbbroker) });
  const { desktop, ports, env } = await broker.lease({ port: true, tag: "lane", wait: true });
  assert.deepEqual([desktop, ports, env], ["tbpool-1", [48000], {}]);
  for (const request of [{ browser: {} }, { ports: 2 }, { desktop: false }, { wait_ms: 1 }, { clear: true }]) {
    await assert.rejects(broker.lease(request), { code: "unsupported", message: /version 1\.0.*offstage stop/ });
  }
  broker.hello.features = ["restart"];
  await assert.rejects(broker.lease({ browser: {} }), { message: /offstage restart/ });
});

test("a lease that is asked for as soon as the connection has failed gets a new one", async (t) => {
  enter(t);
  let leases = 0;
  process.env.OFFSTAGE_PIPE = await fake(t, (request, socket) => {
    if (request.op === "lease" && ++leases === 1) socket.write("garbage\n");
    else tbbroker(request, socket);
  });
  const client = script(t, `console.log((await offstage.leaseSlot().catch(() => offstage.leaseSlot())).slot);`);
  assert.equal(await client.line(), "1");
  await client.succeeds();
});

test("a request is put to ten more brokers at most, with the time that it has left, and never again to tbbroker", async (t) => {
  enter(t);
  for (const [features, attempts] of /** @type {const} */ ([[["watch", "priority"], 11], [["priority"], 1]])) {
    /** @type {number[]} */
    const waits = [];
    process.env.OFFSTAGE_PIPE = await fake(t, ({ id, op, wait_ms }, socket) => {
      if (op !== "lease") return socket.write(JSON.stringify({ id, ok: true, protocol: 1, features }) + "\n");
      waits.push(wait_ms);
      socket.destroy();
    });
    const client = script(t, `console.log(await offstage.leaseSlot({ wait_ms: 60000 }).catch(({ code }) => code));`);
    assert.equal(await client.line(), "lost");
    assert.deepEqual([waits.length, waits[attempts - 1] < waits[0]], [attempts, attempts > 1]);
    await client.succeeds();
  }
});

test("the Playwright fixture's lease has the clear option only if the broker knows of it", async (t) => {
  enter(t);
  const shared = JSON.stringify(import.meta.resolve("../lib/shared.js"));
  for (const features of [["clear"], []]) {
    /** @type {unknown[]} */
    const asked = [];
    process.env.OFFSTAGE_PIPE = await fake(t, (request, socket) => {
      if (request.op === "hello") return socket.write(JSON.stringify({ id: request.id, ok: true, protocol: 1, features }) + "\n");
      asked.push(request.clear);
      tbbroker(request, socket);
    });
    await script(t, `await (await import(${shared})).leaseForTests();`).succeeds();
    assert.deepEqual(asked, [features.length > 0 ? true : undefined]);
  }
});

test("handTo holds and then releases, whatever the broker says to either", async (t) => {
  enter(t);
  /** @type {string[]} */
  const refused = [];
  const pipe = await fake(t, (request, socket) => {
    if (request.lease === undefined) return tbbroker(request, socket);
    refused.push(request.op);
    socket.write(JSON.stringify({ id: request.id, ok: false, error: "unavailable", message: "not now" }) + "\n");
  });
  const { handTo } = await (await connect(t, { pipe })).lease();
  assert.deepEqual([await handTo(process.pid), refused], [false, ["hold", "release"]]);
});

test("what is not a broker of ours is refused", async (t) => {
  enter(t);
  for (const [answer, refusal] of Object.entries({
    '{"id":1,"ok":true,"protocol":2}': { code: "unsupported", message: /protocol 2, not 1/ },
    "HTTP/1.1 400 Bad Request": { code: "unsupported", message: /not a broker/ },
    '{"ok":false,"error":"unavailable","message":"too many connections"}': { code: "unavailable" },
  })) {
    await assert.rejects(connectBroker({ pipe: await fake(t, (_, socket) => socket.write(answer + "\n")) }), refusal);
  }
});

test("a reply may come in pieces, and after lines that are for nobody", async (t) => {
  enter(t);
  const pipe = await fake(t, async ({ id }, socket) => {
    for (const byte of Buffer.from(`{"event":"ended"}\n{"id":99,"ok":true}\n{"id":${id},"ok":true,"protocol":1,"version":"é€"}\r\n`)) {
      socket.write(Buffer.of(byte));
      await sleep(1);
    }
  });
  assert.equal((await connect(t, { pipe })).hello.version, "é€");
});
