// Puppeteer, on the lease's browser if there is one and otherwise on a launched one.
// BROWSER is chrome or firefox. The probes that need CDP come last, and are left out for Firefox.
import fs from "node:fs";
import path from "node:path";
import puppeteer, { KnownDevices } from "puppeteer-core";
import { PAGE_PROBES, largeFile, observe, pictureSize, report, temporaryFolder } from "./observe.mjs";
import { serve } from "./site.mjs";

const site = await serve();
const { OFFSTAGE_CDP_WS, OFFSTAGE_BIDI_WS, HEADED, BROWSER_PATH } = process.env;
const kind = process.env.BROWSER === "firefox" ? "firefox" : "chrome";
const args = kind === "chrome" && process.getuid?.() === 0 ? ["--no-sandbox"] : [];
const browserWSEndpoint = OFFSTAGE_CDP_WS ?? OFFSTAGE_BIDI_WS, port = Number(new URL(site).port);
// The site stands in for a proxy, which keeps Firefox's own requests on this machine.
const extraPrefsFirefox = { "network.proxy.type": 1, "network.proxy.http": "127.0.0.1", "network.proxy.http_port": port, "network.proxy.ssl": "127.0.0.1", "network.proxy.ssl_port": port };
const browser = await (browserWSEndpoint
  ? puppeteer.connect({ browserWSEndpoint, protocol: kind === "chrome" ? "cdp" : "webDriverBiDi" })
  : puppeteer.launch({ browser: kind, executablePath: BROWSER_PATH, headless: !HEADED, args, extraPrefsFirefox }));
await observe("tabs at the start", async () => (await browser.pages()).map((page) => page.url()));

const page = await browser.newPage();
await page.goto(site);
for (const [name, probe] of Object.entries(PAGE_PROBES)) await observe(name, () => page.evaluate(probe));
await page.reload(); // to be rid of the service worker

await observe("hover menu", () => page.hover("#opener").then(() => page.$eval("#menu", (menu) => menu.checkVisibility())));
if (kind === "firefox") { // Puppeteer's launch turns off site isolation for the sake of this
  await observe("click in a third party's frame", async () => {
    const src = `${site.replace("127.0.0.1", "localhost")}/`;
    await page.evaluate((src) => new Promise((onload) => document.body.append(Object.assign(document.createElement("iframe"), { src, onload }))).then(() => {}), src);
    const frame = await page.waitForFrame(src);
    await frame.evaluate(() => void (onclick = () => (document.title = "clicked")));
    await frame.click("#opener");
    return frame.title().finally(() => page.$eval("iframe", (element) => element.remove()));
  });
}
await observe("screenshot", async () => pictureSize(await page.screenshot()));
await observe("large upload", async () => {
  const input = await page.$("input#file");
  await input?.uploadFile(largeFile());
  return input?.evaluate(({ files }) => files?.[0].size);
});
await observe("dialog", () => {
  page.once("dialog", (dialog) => dialog.accept(`answer to ${dialog.message()}`));
  return page.evaluate(() => prompt("question"));
});
await observe("popup", async () => {
  const [target] = await Promise.all([browser.waitForTarget((target) => target.url().endsWith("/other")), page.evaluate(() => void open("/other"))]);
  const popup = await target.asPage();
  await popup.waitForFunction(() => document.title);
  return popup.title().finally(() => popup.close());
});
await page.bringToFront();
await observe("geolocation", async () => {
  await browser.defaultBrowserContext().overridePermissions(site, ["geolocation"]);
  await page.setGeolocation({ latitude: 1, longitude: 2 });
  return page.evaluate(() => new Promise((resolve, reject) => navigator.geolocation.getCurrentPosition(({ coords }) => resolve(coords.longitude), reject)));
});
await observe("interception", async () => {
  await page.setRequestInterception(true);
  page.on("request", (request) => (request.url().endsWith("/mocked") ? request.respond({ body: "x".repeat(2e6) }) : request.continue()));
  const length = await page.evaluate(async () => (await (await fetch("/mocked")).text()).length);
  await page.removeAllListeners("request").setRequestInterception(false);
  return length;
});
await observe("large messages", async () => (await page.evaluate((text) => text + text, "é".repeat(2e6))).length);
await observe("PDF", async () => Buffer.from(await page.pdf()).toString("latin1", 0, 5));
await observe("cookies of two contexts", async () => {
  await page.goto(`${site}/?login=ada`);
  const other = await browser.createBrowserContext();
  return Promise.all([browser.cookies(), other.cookies()]).then((jars) => jars.map((jar) => jar.length)).finally(() => other.close());
});
if (kind === "chrome") { // in any Firefox, Puppeteer never notices that a page has come back from the cache
  await observe("back-forward cache", async () => {
    await page.goto(`${site}/other`);
    await page.goto(site);
    await page.goBack();
    return page.evaluate("restored");
  });
}
await observe("authentication", async () => {
  await page.authenticate({ username: "ada", password: "secret" });
  await page.goto(`${site}/private`);
  return page.evaluate(() => document.body.textContent);
});

if (kind === "chrome") {
  await observe("coverage", async () => {
    await page.coverage.startJSCoverage();
    await page.goto(site);
    return (await page.coverage.stopJSCoverage()).map(({ ranges }) => ranges);
  });
  await observe("tracing", async () => {
    await page.tracing.start({ categories: ["-*", "blink.user_timing"] });
    await page.evaluate(() => performance.mark("our mark"));
    return Buffer.from((await page.tracing.stop()) ?? []).includes("our mark");
  });
  await observe("clipboard", async () => {
    await browser.defaultBrowserContext().overridePermissions(site, ["clipboard-read", "clipboard-sanitized-write"]);
    return page.evaluate(() => navigator.clipboard.writeText("copied").then(() => navigator.clipboard.readText()));
  });
  await observe("accessibility tree", async () => (await page.accessibility.snapshot())?.children?.map(({ role }) => role));
  await observe("download", async () => {
    const downloadPath = temporaryFolder();
    const session = await browser.target().createCDPSession();
    await session.send("Browser.setDownloadBehavior", { behavior: "allow", downloadPath, eventsEnabled: true });
    const ended = new Promise((resolve) => session.on("Browser.downloadProgress", ({ state }) => state === "inProgress" || resolve(state)));
    await page.click("#download");
    return [await ended, fs.readFileSync(path.join(downloadPath, "report.txt"), "utf8")];
  });
  await observe("emulation", async () => {
    await page.emulate(KnownDevices["Pixel 5"]);
    await page.emulateTimezone("Asia/Tokyo");
    return page.evaluate(() => [screen.width, devicePixelRatio, navigator.maxTouchPoints, new Date(0).getHours()]);
  });
}

report("has a process", browser.process() !== null);
await observe("connected after close", () => browser.close().then(() => browser.connected));
report("finished", true);
