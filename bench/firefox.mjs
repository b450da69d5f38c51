// The Puppeteer side of the Firefox benchmark. It takes the same orders as browser.mjs, except for a series.
import { once } from "node:events";
import { createConnection } from "node:net";
import { createInterface } from "node:readline";
import puppeteer from "puppeteer-core";

const [pipe, url] = process.argv.slice(2), port = Number(new URL(url).port);
// The site stands in for a proxy, which keeps the requests of Puppeteer's own Firefox on this machine.
const extraPrefsFirefox = { "network.proxy.type": 1, "network.proxy.http": "127.0.0.1", "network.proxy.http_port": port, "network.proxy.ssl": "127.0.0.1", "network.proxy.ssl_port": port };

for await (const line of createInterface(process.stdin)) {
  /** @type {{lease?: object, launch?: string, headless: boolean}} */
  const order = JSON.parse(line);
  const began = performance.now();
  let browser, broker;
  if (order.lease) {
    broker = createConnection(pipe);
    broker.write(`${JSON.stringify({ op: "lease", browser: order.lease })}\n`);
    const [grant] = await once(createInterface(broker), "line");
    browser = await puppeteer.connect({ browserWSEndpoint: JSON.parse(grant).browser.bidi_url, protocol: "webDriverBiDi" });
  } else {
    browser = await puppeteer.launch({ browser: "firefox", executablePath: order.launch, headless: order.headless, extraPrefsFirefox });
  }
  await (await browser.pages())[0].goto(url);
  const took = performance.now() - began;
  await browser.close();
  broker?.destroy();
  console.log(took);
}
