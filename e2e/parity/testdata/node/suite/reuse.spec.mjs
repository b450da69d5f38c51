import { report } from "../observe.mjs";
import { test } from "./test.mjs";

const tabs = new Set();
for (const turn of ["first", "second"]) {
  test(`reuses the context, ${turn}`, async ({ context, page }) => {
    await page.goto("/user?login=ada");
    const { targetInfo } = await (await context.newCDPSession(page)).send("Target.getTargetInfo");
    report(`tabs used and cookies, ${turn}`, [tabs.add(targetInfo.targetId).size, await page.title()]);
  });
}
