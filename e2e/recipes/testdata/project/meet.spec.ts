import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { expect, test } from "@offstage-dev/client/playwright";

// Each test says who it is, then stays until the file "go" appears.
for (let i = 0; i < 6; i++) {
  test(`visit ${i}`, async ({ page, port, lease }) => {
    const server = http.createServer((_, response) => response.end(`<title>site ${i}</title>`));
    await once(server.listen(port, "127.0.0.1"), "listening");
    await page.goto(`http://127.0.0.1:${port}/`);
    await expect(page).toHaveTitle(`site ${i}`);
    fs.appendFileSync("arrivals", `${process.pid} ${port} ${lease.browser?.surface}\n`);
    await expect.poll(() => fs.existsSync("go"), { timeout: 0, intervals: [50] }).toBe(true);
    server.close().closeAllConnections();
  });
}
