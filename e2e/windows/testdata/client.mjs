// A client written from tbbroker's contract alone. It takes a lease, hands it
// to the process whose pid is its argument, and prints what it was told.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { createInterface } from "node:readline";

const pipe = String.raw`\\.\pipe\tbbroker-${process.env.USERNAME}`;

async function open() {
  const socket = connect(pipe);
  await once(socket, "connect");
  return socket;
}

const socket = await open().catch((/** @type {NodeJS.ErrnoException} */ error) => {
  if (error.code !== "ENOENT") throw error;
  execFileSync(`${process.env.LOCALAPPDATA}\\tbbroker\\tbbroker.exe`, ["start", "--pipe", pipe]);
  return open();
});
const replies = createInterface(socket)[Symbol.asyncIterator]();
let id = 0;

/** @param {object} request */
async function ask(request) {
  socket.write(JSON.stringify({ id: ++id, ...request }) + "\n");
  const { value } = await replies.next();
  const reply = JSON.parse(value);
  if (!reply.ok || reply.id !== id) throw new Error(value);
  return reply;
}

const hello = await ask({ op: "hello", client: "node" });
const grant = await ask({ op: "lease", port: true, tag: "from node", wait: true });
await ask({ op: "hold", lease: grant.lease, pid: Number(process.argv[2]) });
await ask({ op: "release", lease: grant.lease });
console.log(JSON.stringify({ hello, grant }));
socket.destroy();
