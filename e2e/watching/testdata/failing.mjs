// Turns a page of its own teal, and fails at once. It does not wait for the page to be drawn.
import { chromium } from "playwright-core";

const browser = await chromium.connectOverCDP(process.env.OFFSTAGE_CDP_URL ?? "");
const context = await browser.newContext({ viewport: { width: 400, height: 300 } });
const page = await context.newPage();
page.setDefaultTimeout(0);
await page.setContent("<body style='background:#f08020'>");
await page.evaluate("document.body.style.background = '#1090c0'");
await context.close();
await browser.close();
process.exit(1);
