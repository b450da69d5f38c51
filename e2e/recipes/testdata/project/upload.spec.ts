import { expect, test } from "@offstage-dev/client/playwright";

test("uploads a file", async ({ page }) => {
  await page.setContent(`<input type="file">`);
  await page.setInputFiles("input", "package.json");
  expect(await page.$eval("input", (input) => input.files?.[0].text())).toBe("{}");
});
