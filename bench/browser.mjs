// The Playwright side of the browser benchmark. Each line of input names a way to
// load a page, and is answered with the milliseconds that it took.
import { once } from "node:events";
import { createConnection } from "node:net";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const [pipe, executablePath, url] = process.argv.slice(2);

/** Each way returns what undoes it. @type {Record<string, () => Promise<() => Promise<void>>>} */
const ways = {
  async lease() {
    const broker = createConnection(pipe);
    broker.write('{"op":"lease","browser":{}}\n');
    const [line] = await once(createInterface(broker), "line");
    const browser = await chromium.connectOverCDP(JSON.parse(line).browser.cdp_url);
    await browser.contexts()[0].pages()[0].goto(url);
    return async () => {
      await browser.close();
      broker.destroy();
    };
  },
  async launch() {
    const browser = await chromium.launch({ executablePath, headless: false });
    await (await browser.newPage()).goto(url);
    return () => browser.close();
  },
};

for await (const way of createInterface(process.stdin)) {
  const began = performance.now();
  const undo = await ways[way]();
  const took = performance.now() - began;
  await undo();
  console.log(took);
}
