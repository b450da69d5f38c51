// Usage: operator.mjs firefox|chrome EXECUTABLE LINK TAG...
// Uses the page as a person would. For each tag it searches for the card, waits for its picture to be teal, takes over, and
// types a line. After a line on its own input, it ends that lease from the page.
import assert from "node:assert";
import puppeteer from "puppeteer-core";

const [kind, executablePath, link, ...tags] = process.argv.slice(2);
const browser = await puppeteer.launch({
  browser: kind === "firefox" ? "firefox" : "chrome", executablePath, timeout: 0, defaultViewport: { width: 1200, height: 800 },
  args: kind === "firefox" ? [] : ["--no-sandbox"],
  extraPrefsFirefox: { "network.dns.forceResolve": "127.0.0.1" }, // keeps Firefox's own requests on loopback
});
const page = await browser.newPage();
page.setDefaultTimeout(0); // the test has the deadline
/** @type {unknown[]} */
const faults = [];
page.on("pageerror", (error) => faults.push(error));

/**
 * @param {string} selector
 * @param {string} wanted
 */
const reads = (selector, wanted) => page.waitForFunction((s, w) => document.querySelector(s)?.textContent?.includes(w), {}, selector, wanted);

/** @param {string} selector */
const turnsTeal = (selector) => page.waitForFunction((s) => {
  const picture = /** @type {HTMLImageElement | null} */ (document.querySelector(s)), pen = new OffscreenCanvas(10, 10).getContext("2d");
  if (!pen || !picture?.width || picture.naturalWidth === 0) return false;
  pen.drawImage(picture, 0, 0, 10, 10);
  const { data } = pen.getImageData(8, 3, 1, 1);
  return [0x10, 0x90, 0xc0].every((level, i) => Math.abs(data[i] - level) <= 12);
}, { polling: 100 }, selector);

/** @param {string} selector */
const click = (selector) => page.locator(selector).click();

/**
 * Returns the selector of the only card that has a tag.
 * @param {string} tag
 */
async function search(tag) {
  if (tags.length > 1) { // a single card has no search box
    await click("#search input");
    await page.keyboard.press("Escape");
    await page.keyboard.type(tag);
    await reads("#leased .count", "1 of");
  }
  await reads("#leased .card:not([hidden])", tag);
  return page.$eval("#leased .card:not([hidden])", ({ id }) => `#${id}`);
}

await page.goto(link);
await reads("#pulse", "Live");
console.log("signed in");
for (const tag of tags) {
  const card = await search(tag);
  await turnsTeal(`${card} img`);
  await click(`${card} .screen`);
  await reads("#mode", "Watching");
  await click("#take");
  await reads("#mode", "You are in control");
  await turnsTeal("#stage canvas");
  await click("#stage canvas");
  await page.keyboard.type("ada 42");
  await page.keyboard.press("Enter");
  console.log(`typed into ${tag}`);
  // The viewer stays open until the test has seen the line arrive.
  await new Promise((resolve) => process.stdin.once("data", resolve));
  await click("#leave");
  await click(`${card} .end`);
  await click("#yes");
  await page.waitForSelector(card, { hidden: true });
}
assert.deepEqual(faults, []);
await browser.close();
process.stdin.destroy();
