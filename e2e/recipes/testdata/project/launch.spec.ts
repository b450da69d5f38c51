import { spawnSync } from "node:child_process";
import { expect, test } from "@offstage-dev/client/playwright";

test("has its args, and a window on the lease's desktop", async ({ page, lease }) => {
  await page.setContent("<title>launched</title>");
  expect([await page.evaluate("typeof gc"), lease.browser]).toEqual(["function", undefined]);
  // xdotool's own --sync gives up if some other window closes while it searches.
  const search = () => spawnSync("xdotool", ["search", "--name", "launched"], { env: { ...process.env, ...lease.env }, encoding: "utf8" });
  await expect.poll(search, { timeout: 50_000 }).toMatchObject({ status: 0 });
});
