// Drives a leased browser with each client at once, and prints the titles that they saw.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";

const { OFFSTAGE_CDP_URL: http, OFFSTAGE_CDP_WS: ws } = process.env;
const site = process.argv[2];
const browsers = await Promise.all([
  chromium.connectOverCDP(http),
  chromium.connectOverCDP(ws),
  puppeteer.connect({ browserURL: http }),
  puppeteer.connect({ browserWSEndpoint: ws }),
]);
for (const [i, browser] of browsers.entries()) {
  const page = await browser.newPage();
  await page.goto(`${site}/page${i}`);
  const long = "é".repeat(1e6);
  assert.equal(await page.evaluate((text) => text + text, long), long + long);
  console.log(await page.title());
  await page.close();
}
// Puppeteer's close asks the browser to quit, which must not affect the other clients.
for (const browser of browsers.reverse()) {
  await browser.close();
}
const again = await puppeteer.connect({ browserURL: http });
assert.match(await again.version(), /Chrome/);
await again.disconnect();
