import assert from "node:assert/strict";
import { test } from "node:test";
import { leaseBrowser } from "@offstage-dev/client";
import { chromium } from "playwright-core";
import { connect, enter, until } from "./world.js";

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
