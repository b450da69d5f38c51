// Usage: puppeteer.mjs close|stay
// Prints the first tab's title. It then closes the browser, or stays connected until it is killed.
import puppeteer from "puppeteer-core";

const browser = await puppeteer.connect({ browserWSEndpoint: process.env.OFFSTAGE_BIDI_WS, protocol: "webDriverBiDi", defaultViewport: null });
const [page] = await browser.pages();
console.log(await page.title());
if (process.argv[2] === "close") await browser.close();
