/** @import * as api from "../types/index.js" */
import { once } from "node:events";
import fs from "node:fs/promises";
import net from "node:net";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Broker } from "./broker.js";
import { Connection } from "./connection.js";
import { BrokerError, hasCode } from "./error.js";
import * as program from "./program.js";

const PROTOCOL = 1;
const RETRY_MS = 5000;
/** The maximum length of a Unix socket's address, in bytes. */
const MAX_ADDRESS = process.platform === "darwin" ? 103 : 107;

/** The error codes that mean that a pipe has no free instance, or that a socket's backlog is full. */
const BUSY = ["EBUSY", "EAGAIN"];
/** The error codes that mean that the broker was killed, or is exiting. */
const GONE = ["ECONNREFUSED", "ECONNRESET", "lost"];

/** @type {typeof api.connectBroker} */
export async function connectBroker({ pipe: given, client = "", start = true, exe, args = [] } = {}) {
  const pipe = await program.locate(given, exe);
  for (let tries = 0, deadline = 0; ; tries++) {
    try {
      return await handshake(pipe, client, exe);
    } catch (cause) {
      if (!hasCode(cause, "ENOENT", ...BUSY, ...GONE)) throw cause;
      if (tries > 0 ? performance.now() > deadline : !start && !hasCode(cause, ...BUSY)) {
        throw new BrokerError("no-broker", `no broker answers at ${pipe}`, { cause });
      }
      // When several clients start the broker at once, the pipe can still be missing for a moment afterwards.
      if (tries > 0 || !start) await sleep(50 + 100 * Math.random());
      if (start && (tries === 0 || hasCode(cause, ...GONE))) await program.start(pipe, exe, args);
      deadline ||= performance.now() + RETRY_MS;
    }
  }
}

/**
 * @param {string} pipe
 * @param {string} client
 * @param {string | undefined} exe
 */
async function handshake(pipe, client, exe) {
  const connection = new Connection(await open(pipe), () => program.inspect(pipe, exe));
  try {
    const hello = await connection.send({ op: "hello", client, heartbeat: true }).reply;
    connection.silence.hello = hello;
    connection.throwIfEnded(); // otherwise the loss would be reported before the caller could set onLost
    if (hello.protocol === PROTOCOL) return new Broker(connection, hello);
    throw new BrokerError("unsupported", `the broker at ${pipe} speaks protocol ${hello.protocol}, not ${PROTOCOL}`);
  } catch (error) {
    await connection.close();
    throw error;
  }
}

/** @param {string} pipe */
async function open(pipe) {
  if (process.platform === "win32") return dial(pipe);
  const { uid } = await fs.stat(pipe);
  if (uid !== process.geteuid?.()) throw new BrokerError("unauthorized", `${pipe} belongs to another user (uid ${uid})`);
  if (Buffer.byteLength(pipe) <= MAX_ADDRESS) return dial(pipe);
  if (process.platform !== "linux") {
    throw new BrokerError("no-broker", `${pipe} is too long for a socket; set OFFSTAGE_HOME to a shorter path`);
  }
  const folder = await fs.open(path.dirname(pipe));
  return dial(`/proc/self/fd/${folder.fd}/${path.basename(pipe)}`).finally(() => folder.close());
}

/** @param {string} address */
async function dial(address) {
  const socket = net.connect({ path: address });
  await once(socket, "connect");
  return socket;
}
