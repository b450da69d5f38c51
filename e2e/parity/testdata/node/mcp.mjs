// An agent that drives the MCP server which its arguments start.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createInterface } from "node:readline";
import { PAGE_PROBES, largeFile, observe, report } from "./observe.mjs";
import { serve } from "./site.mjs";

const site = await serve();
const server = spawn(process.argv[2], process.argv.slice(3), { stdio: ["pipe", "pipe", "inherit"] });
const replies = createInterface(server.stdout)[Symbol.asyncIterator]();
let lastID = 0;
/** Everything that the tools have told the agent. */
let transcript = "";

/**
 * @param {string} method
 * @param {object} params
 */
async function request(method, params) {
  const id = ++lastID;
  server.stdin.write(JSON.stringify({ jsonrpc: "2.0", id, method, params }) + "\n");
  for (;;) {
    const reply = JSON.parse((await replies.next()).value);
    if (reply.id === id) return reply.result;
  }
}

/**
 * Calls a tool, and returns its text.
 * @param {string} name
 * @param {object} [args]
 * @returns {Promise<string>}
 */
async function call(name, args = {}) {
  const { content, isError } = await request("tools/call", { name: `browser_${name}`, arguments: args });
  if (isError) throw new Error(content[0].text.replaceAll("\n", " "));
  transcript += content[0].text;
  return content[0].text;
}

/** @param {string} text */
const resultIn = (text) => /### Result\n(.*?)(\n###|$)/s.exec(text)?.[1].replaceAll(site, "SITE") ?? "";
/** @param {() => unknown} probe */
const evaluate = async (probe) => JSON.parse(resultIn(await call("evaluate", { function: String(probe) })));

await request("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "agent", version: "1" } });
server.stdin.write(`{"jsonrpc":"2.0","method":"notifications/initialized"}\n`);

await observe("tabs at the start", async () => resultIn(await call("tabs", { action: "list" })));
await observe("login", async () => /Page Title: (.*)/.exec(await call("navigate", { url: `${site}/user` }))?.[1] ?? "none");
await call("navigate", { url: site });
for (const name of ["pointer media", "preference media", "viewport", "screen", "webdriver"]) await observe(name, () => evaluate(PAGE_PROBES[name]));
await observe("download", async () => {
  await call("click", { target: "#download" });
  for (const deadline = performance.now() + 20_000; !/Downloaded file/.test(transcript) && performance.now() < deadline; ) await call("snapshot");
  const [, name, file] = /Downloaded file (\S+) to "(.*?)"/.exec(transcript) ?? [];
  return file ? [name, fs.readFileSync(file, "utf8")] : "the agent was not told";
});
await observe("large upload", async () => {
  fs.renameSync(largeFile(), "large.bin"); // the server reads only from its workspace
  await call("click", { target: "#file" });
  await call("file_upload", { paths: [fs.realpathSync("large.bin")] });
  return evaluate(() => Object(document.querySelector("#file")).files[0].size);
});
await observe("dialog", async () => {
  await call("evaluate", { function: `() => { document.title = prompt("question") }` });
  await call("handle_dialog", { accept: true, promptText: "answer" });
  return evaluate(() => document.title);
});
await observe("resize", () => call("resize", { width: 500, height: 400 }).then(() => evaluate(PAGE_PROBES.viewport)));
await observe("tabs after closing the browser", async () => {
  await call("close");
  return resultIn(await call("tabs", { action: "list" }));
});

server.stdin.end();
report("exit status", (await once(server, "close"))[0]);
report("finished", true);
