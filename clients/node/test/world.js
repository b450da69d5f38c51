// Helpers that the tests share. The tests run on Linux and Windows, with offstaged on PATH.
/** @import { TestContext } from "node:test" */
import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { connectBroker } from "@offstage-dev/client";

export const WINDOWS = process.platform === "win32";
export const FIRST_PORT = 27100;
const PATIENCE_MS = 60_000;
const { PATH } = process.env;

/**
 * Gives a test a home, and so a broker, of its own. Returns the home.
 * @param {TestContext} t
 * @param {Record<string, string>} [variables]
 */
export function enter(t, variables = {}) {
  const root = fs.mkdtempSync(path.join(os.tmpdir(), "offstage node é"));
  for (const name of Object.keys(process.env)) {
    if (/^(OFFSTAGE|TBBROKER)_/.test(name)) delete process.env[name];
  }
  Object.assign(process.env, variables, {
    PATH,
    OFFSTAGE_HOME: path.join(root, variables.OFFSTAGE_HOME ?? ""),
    OFFSTAGE_PORTS: `${FIRST_PORT}-${FIRST_PORT + 99}`,
    OFFSTAGE_PREFIX: `node-${path.basename(root).slice(-6)}-`,
    OFFSTAGE_SPARES: "0",
    LOCALAPPDATA: root,
  });
  const env = { ...process.env };
  t.after(() => {
    assert.equal(spawnSync("offstage", ["stop"], { env, timeout: PATIENCE_MS }).status, 0);
    fs.rmSync(root, { recursive: true, maxRetries: 50 });
  });
  return root;
}

/**
 * Connects to the broker, and closes the connection when the test ends.
 * @param {TestContext} t
 * @param {import("@offstage-dev/client").ConnectOptions} [options]
 */
export async function connect(t, options) {
  const broker = await connectBroker(options);
  t.after(() => broker.close());
  return broker;
}

/**
 * @param {string} what
 * @param {() => unknown} done
 */
export async function until(what, done) {
  for (const deadline = performance.now() + PATIENCE_MS; !(await done()); await sleep(10)) {
    assert.ok(performance.now() < deadline, `gave up waiting for ${what}`);
  }
}

/**
 * Sends a process SIGSTOP, and waits until all of its threads have stopped. Until then it can still answer requests.
 * @param {number} pid
 */
export async function freeze(pid) {
  process.kill(pid, "SIGSTOP");
  const states = () => spawnSync("ps", ["-L", "-o", "state=", "-p", String(pid)], { encoding: "utf8" }).stdout;
  await until(`process ${pid} to stop`, () => /^(T\n)+$/.test(states()));
}

/**
 * Runs a module that has the client as `offstage`, in a process of its own.
 * @param {TestContext} t
 * @param {string} source
 */
export function script(t, source) {
  const head = `import * as offstage from ${JSON.stringify(import.meta.resolve("@offstage-dev/client"))};`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", head + source], { timeout: PATIENCE_MS });
  t.after(() => child.kill());
  let said = "";
  child.stderr.on("data", (text) => (said += text));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const closed = once(child, "close");
  return {
    child,
    line: async () => (await lines.next()).value ?? assert.fail(`it ended early: ${await closed} ${said}`),
    succeeds: async () => assert.deepEqual(await closed, [0, null], said),
  };
}

/** The source of a script that runs until its input is closed. */
export const LINGER = "process.stdin.resume();";

let fakes = 0;

/** Returns the path of a pipe that nothing serves. */
export function vacantPipe() {
  const name = `fake-${process.pid}-${++fakes}`;
  return WINDOWS ? `\\\\.\\pipe\\${name}` : path.join(process.env.OFFSTAGE_HOME ?? "", name);
}

/**
 * Serves a pipe with whatever `answer` writes, to imitate a faulty broker or another implementation.
 * @param {TestContext} t
 * @param {(request: any, socket: net.Socket) => void} answer
 */
export async function fake(t, answer, pipe = vacantPipe()) {
  const server = net.createServer((socket) => {
    createInterface(socket).on("line", (line) => answer(JSON.parse(line), socket)).on("error", () => {});
    t.after(() => socket.destroy());
  });
  t.after(() => server.close());
  await once(server.listen(pipe), "listening");
  return pipe;
}
