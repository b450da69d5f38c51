// Runs the broker's program to locate the pipe, to start the broker, and to check whether it is frozen.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { BrokerError, hasCode } from "./error.js";

const WINDOWS = process.platform === "win32";
const PIPES = "\\\\.\\pipe\\";
const TIMEOUT_MS = 30_000;
/** This is longer than the minute for which the program waits on a broker that is running but silent. */
const INSPECT_TIMEOUT_MS = 70_000;
const EXIT_USAGE = 2;

/**
 * Returns a pipe's full path. If the path depends on folders and settings, it asks the broker's program, which alone knows the
 * rules.
 * @param {string | undefined} pipe
 * @param {string | undefined} exe
 */
export async function locate(pipe, exe) {
  pipe ||= process.env.OFFSTAGE_PIPE;
  if (pipe && WINDOWS) return pipe.toLowerCase().startsWith(PIPES) ? pipe : PIPES + pipe;
  if (pipe?.includes("/")) return path.resolve(pipe);
  try {
    return await run(exe, ["pipe", ...(pipe ? ["--pipe", pipe] : [])]);
  } catch (error) {
    // The original tbbroker has no such command, and may be running from anywhere.
    if (WINDOWS && !process.env.OFFSTAGE_HOME && hasCode(error, "ENOENT", EXIT_USAGE)) return `${PIPES}tbbroker-${process.env.USERNAME}`;
    throw failure("cannot find the broker", error);
  }
}

/**
 * Returns once a broker has answered at the pipe.
 * @param {string} pipe
 * @param {string | undefined} exe
 * @param {string[]} args
 */
export async function start(pipe, exe, args) {
  // With --resume, a broker that replaces a crashed one keeps its settings. The original tbbroker does not have that flag.
  const resume = args.length === 0 && (!WINDOWS || (await run(exe, ["pipe"]).then(Boolean, () => false)));
  try {
    await run(exe, ["start", "--pipe", pipe, ...(resume ? ["--resume"] : args)]);
  } catch (error) {
    throw failure("cannot start the broker", error);
  }
}

/**
 * Resolves to the program's error message if it finds the broker frozen, and otherwise to undefined.
 * @param {string} pipe
 * @param {string | undefined} exe
 * @returns {Promise<string | undefined>}
 */
export function inspect(pipe, exe) {
  const frozenMessage = /the broker at .* has not answered for .*/;
  return run(exe, ["status", "--pipe", pipe], INSPECT_TIMEOUT_MS).then(() => undefined, (error) => error.stderr?.match(frozenMessage)?.[0]);
}

/**
 * @param {string | undefined} exe
 * @param {string[]} args
 */
async function run(exe, args, timeout = TIMEOUT_MS) {
  // This tells the broker that it was started automatically, so it must not adopt this process's environment.
  const env = { ...process.env, OFFSTAGE_AUTOSTART: "1" };
  const { stdout } = await promisify(execFile)(exe || (await defaultProgram()), args, { env, timeout, windowsHide: true });
  return stdout.replace(/\r?\n$/, "");
}

async function defaultProgram() {
  const { TBBROKER_EXE, LOCALAPPDATA, OFFSTAGE_HOME } = process.env;
  const installed = WINDOWS && LOCALAPPDATA && path.join(LOCALAPPDATA, "tbbroker", "tbbroker.exe");
  const tbbroker = TBBROKER_EXE || (installed && existsSync(installed) && installed);
  // The original tbbroker ignores OFFSTAGE_HOME, so it can neither find nor start the broker for that home.
  return !tbbroker || (WINDOWS && OFFSTAGE_HOME && (await isOriginal(tbbroker))) ? "offstaged" : tbbroker;
}

/**
 * @param {string} exe
 * @returns {Promise<boolean>}
 */
function isOriginal(exe) {
  return run(exe, ["pipe"]).then(() => false, (error) => hasCode(error, EXIT_USAGE));
}

/**
 * @param {string} what
 * @param {any} cause what execFile threw
 */
function failure(what, cause) {
  let why = cause.stderr?.trim().split(/\r?\n\r?\n/)[0] || cause.message;
  if (cause.code === "ENOENT") why = `${cause.path} was not found; install offstage, and put offstaged on PATH`;
  if (cause.killed) why = `it did not answer within ${TIMEOUT_MS / 1000} s`;
  return new BrokerError("no-broker", `${what}: ${why}`, { cause });
}
