import path from "node:path";
import { report, temporaryFolder } from "../observe.mjs";
import { serve } from "../site.mjs";
import { test } from "./test.mjs";

const downloadsPath = temporaryFolder();
test.use({
  channel: "chromium",
  launchOptions: {
    args: ["--js-flags=--expose-gc"],
    ignoreDefaultArgs: ["--hide-scrollbars"],
    env: { ...process.env, TZ: "Asia/Tokyo" },
    proxy: { server: await serve() },
    downloadsPath,
  },
});

test("has its launch options", async ({ page }) => {
  await page.goto("http://site.test/"); // which only the proxy knows
  report("args", await page.evaluate("typeof gc"));
  report("env", await page.evaluate(() => Intl.DateTimeFormat().resolvedOptions().timeZone));
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#download")]);
  report("downloadsPath", path.dirname(await download.path()) === downloadsPath);
});
