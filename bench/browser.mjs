// The Playwright side of the browser benchmarks. Each line of input is an order (see browser.go) to
// load a page, and is answered with the milliseconds that it took.
import { once } from "node:events";
import { createConnection } from "node:net";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const [pipe, url] = process.argv.slice(2);

/** @typedef {{lease?: object, launch?: string, headless: boolean, series?: number}} Order */

/** Loads the page in a leased browser, and returns what releases it. @param {Order} order */
async function lease(order) {
  const broker = createConnection(pipe);
  broker.write(`${JSON.stringify({ op: "lease", browser: order.lease })}\n`);
  const [line] = await once(createInterface(broker), "line");
  const browser = await chromium.connectOverCDP(JSON.parse(line).browser.cdp_url);
  await browser.contexts()[0].pages()[0].goto(url);
  return async () => {
    await browser.close();
    broker.destroy();
  };
}

/** Loads the page in a new browser, and returns what closes it. @param {Order} order */
async function launch(order) {
  const browser = await chromium.launch({ executablePath: order.launch, headless: order.headless });
  await (await browser.newPage()).goto(url);
  return () => browser.close();
}

for await (const line of createInterface(process.stdin)) {
  /** @type {Order} */
  const order = JSON.parse(line);
  const load = order.lease ? lease : launch;
  const began = performance.now();
  if (order.series) {
    for (let i = 0; i < order.series; i++) await (await load(order))();
    console.log(performance.now() - began);
  } else {
    const undo = await load(order);
    const took = performance.now() - began;
    await undo();
    console.log(took);
  }
}
