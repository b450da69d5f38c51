// What the client asks of the broker's program: where its pipe is, and to start.
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import { BrokerError, hasCode } from "./error.js";

const WINDOWS = process.platform === "win32";
const PIPES = "\\\\.\\pipe\\";
const PATIENCE_MS = 30_000;
const EXIT_USAGE = 2;

/**
 * Returns a pipe's full path. Where that depends on folders and settings, the broker's program alone knows the rules.
 * @param {string | undefined} pipe
 * @param {string | undefined} exe
 */
export async function locate(pipe, exe) {
  pipe ||= process.env.OFFSTAGE_PIPE;
  if (pipe && WINDOWS) return pipe.toLowerCase().startsWith(PIPES) ? pipe : PIPES + pipe;
  if (pipe?.includes("/")) return path.resolve(pipe);
  try {
    return await run(exe, "pipe", ...(pipe ? ["--pipe", pipe] : []));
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
  // One that replaces a crashed broker keeps its settings, which the original tbbroker cannot.
  const resume = args.length === 0 && (!WINDOWS || (await run(exe, "pipe").then(Boolean, () => false)));
  try {
    await run(exe, "start", "--pipe", pipe, ...(resume ? ["--resume"] : args));
  } catch (error) {
    throw failure("cannot start the broker", error);
  }
}

/**
 * @param {string | undefined} exe
 * @param {...string} args
 */
async function run(exe, ...args) {
  const { stdout } = await promisify(execFile)(exe || (await usualProgram()), args, { timeout: PATIENCE_MS, windowsHide: true });
  return stdout.replace(/\r?\n$/, "");
}

async function usualProgram() {
  const { TBBROKER_EXE, LOCALAPPDATA, OFFSTAGE_HOME } = process.env;
  const installed = WINDOWS && LOCALAPPDATA && path.join(LOCALAPPDATA, "tbbroker", "tbbroker.exe");
  const tbbroker = TBBROKER_EXE || (installed && existsSync(installed) && installed);
  // The original knows of no home, so it can neither find that home's broker nor be it.
  return !tbbroker || (WINDOWS && OFFSTAGE_HOME && (await isOriginal(tbbroker))) ? "offstaged" : tbbroker;
}

/**
 * @param {string} exe
 * @returns {Promise<boolean>}
 */
function isOriginal(exe) {
  return run(exe, "pipe").then(() => false, (error) => hasCode(error, EXIT_USAGE));
}

/**
 * @param {string} what
 * @param {any} cause what execFile threw
 */
function failure(what, cause) {
  let why = cause.stderr?.trim().split(/\r?\n\r?\n/)[0] || cause.message;
  if (cause.code === "ENOENT") why = `${cause.path} was not found; install offstage, and put offstaged on PATH`;
  if (cause.killed) why = `it did not answer within ${PATIENCE_MS / 1000} s`;
  return new BrokerError("no-broker", `${what}: ${why}`, { cause });
}
