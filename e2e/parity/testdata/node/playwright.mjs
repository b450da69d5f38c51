// Playwright's library, on the lease's browser if there is one and otherwise on a launched one.
/** @import { BrowserContextOptions, Page } from "playwright-core" */
import fs from "node:fs";
import path from "node:path";
import { chromium, devices } from "playwright-core";
import { PAGE_PROBES, largeFile, observe, pictureSize, report, temporaryFolder } from "./observe.mjs";
import { serve } from "./site.mjs";

const site = await serve();
const { OFFSTAGE_CDP_URL, HEADED } = process.env;
const browser = await (OFFSTAGE_CDP_URL ? chromium.connectOverCDP(OFFSTAGE_CDP_URL, { isLocal: true }) : chromium.launch({ headless: !HEADED }));
report("contexts at the start", browser.contexts().length);

/** @param {BrowserContextOptions} [options] */
async function open(options) {
  const page = await (await browser.newContext({ baseURL: site, ...options })).newPage();
  await page.goto("/");
  return page;
}

/**
 * Observes something in a context of its own.
 * @param {string} name
 * @param {BrowserContextOptions} options
 * @param {(page: Page) => unknown} probe
 */
function observeWith(name, options, probe) {
  return observe(name, async () => {
    const page = await open(options);
    return Promise.resolve(probe(page)).finally(() => page.context().close());
  });
}

const page = await open({ httpCredentials: { username: "ada", password: "secret" } });
const context = page.context();
for (const [name, probe] of Object.entries(PAGE_PROBES)) await observe(name, () => page.evaluate(probe));
await page.reload(); // to be rid of the service worker

await observe("hover menu", () => page.hover("#opener").then(() => page.isVisible("#menu")));
await observe("screenshot", async () => pictureSize(await page.screenshot()));
await observe("large upload", async () => {
  await page.setInputFiles("#file", largeFile());
  return page.$eval("#file", (input) => Object(input).files[0].size);
});
await observe("download", async () => {
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#download")]);
  return [download.suggestedFilename(), fs.readFileSync(await download.path(), "utf8")];
});
await observe("dialog", () => {
  page.once("dialog", (dialog) => dialog.accept(`answer to ${dialog.message()}`));
  return page.evaluate(() => prompt("question"));
});
await observe("popup", async () => {
  const [popup] = await Promise.all([page.waitForEvent("popup"), page.click("#popup")]);
  await popup.waitForLoadState();
  return popup.evaluate(() => [document.title, innerWidth]).finally(() => popup.close());
});
await observe("clipboard", async () => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await page.bringToFront();
  await page.evaluate(() => navigator.clipboard.writeText("copied"));
  await page.press("#text", "Control+V");
  return page.inputValue("#text");
});
await observe("interception", async () => {
  await page.route("**/mocked", (route) => route.fulfill({ body: "x".repeat(2e6) }));
  return page.evaluate(async () => (await (await fetch("/mocked")).text()).length);
});
await observe("large messages", async () => (await page.evaluate((text) => text + text, "é".repeat(2e6))).length);
await observe("PDF", async () => (await page.pdf()).toString("latin1", 0, 5));
await observe("coverage", async () => {
  await page.coverage.startJSCoverage();
  await page.reload();
  const script = (await page.coverage.stopJSCoverage()).find(({ url }) => url.endsWith("/script.js"));
  return script?.functions.map(({ functionName, ranges }) => [functionName, ranges[0].count]);
});
await observe("Chromium's tracing", async () => {
  await browser.startTracing(page, { categories: ["blink.user_timing"] });
  await page.evaluate(() => performance.mark("our mark"));
  return (await browser.stopTracing()).includes("our mark");
});
await observe("authentication", async () => (await page.goto("/private"))?.text());
await observe("back-forward cache", async () => {
  await page.goto("/other");
  await page.goto("/");
  await page.goBack();
  return page.evaluate("restored");
});
await context.close();

/** @type {BrowserContextOptions} */
const emulated = {
  ...devices["Pixel 7"], locale: "de-DE", timezoneId: "Asia/Tokyo", colorScheme: "dark",
  geolocation: { latitude: 1, longitude: 2 }, permissions: ["geolocation"], extraHTTPHeaders: { "x-extra": "sent" },
};
await observeWith("emulation", emulated, (page) => page.evaluate(async () => [
  screen.width, devicePixelRatio, navigator.maxTouchPoints, navigator.language, new Date(0).getHours(),
  matchMedia("(pointer: coarse)").matches, matchMedia("(prefers-color-scheme: dark)").matches,
  await new Promise((resolve, reject) => navigator.geolocation.getCurrentPosition(({ coords }) => resolve(coords.longitude), reject)),
  (await (await fetch("/headers")).json())["x-extra"],
]));
await observeWith("window without a viewport", { viewport: null }, (page) => page.evaluate(() => [outerWidth, outerHeight]));
await observeWith("a context's proxy", { proxy: { server: site } }, async (page) => (await (await page.goto("http://site.test/headers"))?.json())?.host);
const recordings = temporaryFolder();
await observeWith("video and HAR", { recordVideo: { dir: recordings }, recordHar: { path: path.join(recordings, "site.har") } }, async (page) => {
  await page.screenshot();
  await page.context().close();
  return fs.readdirSync(recordings).filter((name) => fs.statSync(path.join(recordings, name)).size > 0).map(path.extname).sort();
});

await observe("connected after close", () => browser.close().then(() => browser.isConnected()));
report("finished", true);
