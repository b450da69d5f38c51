import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import { test } from "node:test";
import { promisify } from "node:util";
import { leaseBrowser } from "@offstage-dev/client";
import { chromium } from "playwright-core";
import { connect, enter, fake, script, until } from "./world.js";

test("a leased browser can be driven until it is disposed of", async (t) => {
  enter(t);
  const lease = await leaseBrowser({ profile: "work", headless: true });
  const browser = await chromium.connectOverCDP(lease.browser.cdp_url);
  assert.match(await browser.contexts()[0].pages()[0].evaluate(() => navigator.userAgent), /HeadlessChrome/);
  const { browser_leases, leases } = await (await connect(t)).status();
  assert.deepEqual([browser_leases.map(({ profile }) => profile), leases], [["work"], []]);
  await assert.rejects(leaseBrowser({ profile: "work", headless: true, wait: false }), { code: "full" });

  await lease[Symbol.asyncDispose]();
  await until("the connection to be cut", () => !browser.isConnected());
});

/**
 * Replaces the variables that a browser inherits, until the test ends.
 * @param {import("node:test").TestContext} t
 * @param {Record<string, string>} variables
 */
function setEnv(t, variables) {
  const before = { ...process.env };
  const names = ["TZ", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG", ...Object.keys(before).filter((name) => /_proxy$/i.test(name))];
  for (const name of names) delete process.env[name];
  Object.assign(process.env, variables);
  t.after(() => {
    for (const name of [...Object.keys(variables), "no_proxy", "NO_PROXY"]) delete process.env[name];
    Object.assign(process.env, before);
  });
}

test("a proxy never sees a lease's URL, from the taker or from its child", async (t) => {
  enter(t);
  /** @type {(string | undefined)[]} */
  const seen = [];
  const proxy = http.createServer((request, response) => {
    seen.push(request.url);
    response.writeHead(502).end();
  });
  t.after(() => proxy.close().closeAllConnections());
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  setEnv(t, { HTTP_PROXY: `http://127.0.0.1:${Object(proxy.address()).port}`, NO_PROXY: "intranet.test" });
  const before = { ...process.env };

  const lease = await leaseBrowser({ headless: true });
  await (await chromium.connectOverCDP(lease.browser.cdp_url)).close();
  const source = `import { chromium } from ${JSON.stringify(import.meta.resolve("playwright-core"))};
    await (await chromium.connectOverCDP(process.env.OFFSTAGE_CDP_URL)).close();`;
  await promisify(execFile)(process.execPath, ["--input-type=module", "-e", source], { env: { ...before, ...lease.env } });
  assert.deepEqual(seen.filter((url) => url?.includes("127.0.0.1")), []);
  assert.equal(lease.env.NO_PROXY, "intranet.test,127.0.0.1");
  await lease.release();
});

test("a browser has its options, or else the time zone and language of its taker", async (t) => {
  enter(t);
  await connect(t); // start the broker first, so that it inherits neither the time zone nor the language
  setEnv(t, { TZ: ":/usr/share/zoneinfo/Asia/Tokyo", LANG: "fr_FR.UTF-8", no_proxy: "intranet.test,".repeat(6000) });
  /** @param {import("@offstage-dev/client").BrowserOptions} options */
  const look = async (options) => {
    const lease = await leaseBrowser({ headless: true, ...options });
    const browser = await chromium.connectOverCDP(lease.browser.ws_url);
    const seen = await browser.contexts()[0].pages()[0].evaluate(() => [Intl.DateTimeFormat().resolvedOptions().timeZone, navigator.language.slice(0, 2), screen.width]);
    await browser.close();
    await lease.release();
    return [...seen, Boolean(lease.desktop)];
  };
  assert.deepEqual(await look({ screen: "900x700" }), ["Asia/Tokyo", "fr", 900, true]);
  assert.deepEqual(await look({ timezone: "Europe/Berlin", locale: "de-DE", browser: { screen: "1000x700" } }), ["Europe/Berlin", "de", 1000, false]);
  await assert.rejects(leaseBrowser({ preset: "absent" }), { message: /absent/ });
});

test("an older broker is sent the user's own variables, but none of the new options", async (t) => {
  enter(t);
  setEnv(t, { TZ: "Asia/Tokyo", http_proxy: "http://lower.test", HTTP_PROXY: "http://upper.test", HTTPS_PROXY: "http://secure.test" });
  /** @type {unknown[]} */
  const sent = [];
  process.env.OFFSTAGE_PIPE = await fake(t, ({ id, op, browser }, socket) => {
    if (op === "lease") sent.push(browser.env);
    const grant = { lease: 1, browser: { cdp_url: "http://127.0.0.1:1/" }, warnings: ["the proxy was not applied"] };
    socket.write(JSON.stringify({ id, ok: true, protocol: 1, version: "1.0", features: ["browser", "restart"], ...grant }) + "\n");
  });
  const broker = await connect(t);
  for (const name of ["timezone", "locale", "proxy", "screen", "preset"]) {
    await assert.rejects(broker.lease({ browser: { [name]: "x" } }), { code: "unsupported", message: new RegExp(`browser.${name}; .*restart`) });
  }
  const taker = script(t, `console.warn = console.log; await offstage.leaseBrowser(); await offstage.leaseBrowser();`);
  assert.equal(await taker.line(), "offstage: warning: the proxy was not applied");
  await taker.succeeds();
  const env = { TZ: "Asia/Tokyo", http_proxy: "http://lower.test", https_proxy: "http://secure.test" };
  assert.deepEqual(sent, [env, env]);
});
