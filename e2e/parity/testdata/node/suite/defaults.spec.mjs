import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { PAGE_PROBES, largeFile, observe, report } from "../observe.mjs";
import { expect, test } from "./test.mjs";

test("passes", async ({ browser, context, page, request }) => {
  await page.goto("/");
  report("contexts", browser.contexts().map((other) => other === context));
  for (const name of ["pointer media", "viewport", "screen", "language and time zone", "focus"]) {
    await observe(name, () => page.evaluate(PAGE_PROBES[name]));
  }
  await observe("hover menu", () => page.getByTestId("opener").hover().then(() => page.isVisible("#menu")));
  await observe("large upload", async () => {
    await page.setInputFiles("#file", largeFile());
    return page.$eval("#file", (input) => Object(input).files[0].size);
  });
  await observe("download", async () => {
    const [download] = await Promise.all([page.waitForEvent("download"), page.click("#download")]);
    return fs.readFileSync(await download.path(), "utf8");
  });
  await observe("API request", async () => (await request.get("/other")).status());
  // UI mode shows a running test from these files.
  await observe("live trace", () => execFileSync("find", ["test-results", "-path", "*/traces/*.trace"], { encoding: "utf8" }) !== "");
});

test("fails", async ({ page }) => {
  await page.goto("/");
  expect(await page.title()).toBe("something else");
});
