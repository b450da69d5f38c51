// Usage: playwright.mjs ENDPOINT PAGE. Prints the page's title.
import { chromium } from "playwright-core";

const [endpoint, url] = process.argv.slice(2);
const browser = await chromium.connectOverCDP(endpoint, { timeout: 0 });
const page = await browser.newPage();
await page.goto(url);
console.log(await page.title());
await browser.close();
