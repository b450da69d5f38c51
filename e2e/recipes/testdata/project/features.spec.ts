import fs from "node:fs";
import { expect, test } from "@offstage-dev/client/playwright";

test.use({ baseURL: process.env.SITE, viewport: { width: 400, height: 300 } });

test("has the profile's cookies, and the project's options", async ({ page }) => {
  await page.goto("/");
  await expect(page).toHaveTitle("ada");
  expect(await page.evaluate(() => [innerWidth, navigator.userAgent.includes("Headless")])).toEqual([400, true]);
  await page.goto("/login?as=somebody-else");
});

test("has nothing of the last test's, and can download", async ({ page }) => {
  await page.goto("/");
  await expect(page).toHaveTitle("ada");
  await page.setContent(`<a download="x.txt" href="data:,content">get</a>`);
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("a")]);
  expect(fs.readFileSync(await download.path(), "utf8")).toBe("content");
});

test.extend({ browserName: "firefox" })("has only a port with another kind of browser", ({ port, lease }) => {
  expect([port > 0, lease.browser]).toEqual([true, undefined]);
});

test.extend({ launchOptions: { env: { TZ: "Asia/Tokyo" } } })("keeps the profile in a later worker", async ({ page }) => {
  await page.goto("/");
  await expect(page).toHaveTitle("ada");
});
