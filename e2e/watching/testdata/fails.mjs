// Opens a page in a context of its own, as most Playwright scripts do, and fails.
import { chromium } from "playwright-core";

const browser = await chromium.connectOverCDP(process.env.OFFSTAGE_CDP_URL ?? "");
const page = await browser.newPage();
await page.goto(process.argv[2]);
throw new Error("the test failed");
