// Playwright Test, with a leased browser and a port for each worker.
/** @import * as api from "../types/playwright.js" */
/** @import { Fixtures, PlaywrightTestArgs, PlaywrightWorkerArgs, PlaywrightWorkerOptions } from "@playwright/test" */
import { test as base } from "@playwright/test";
import { leaseBrowser, leaseSlot } from "./shared.js";

export * from "@playwright/test";

/** A worker beyond the cap waits for another to run out of tests, which can take as long as the whole run. */
const WAIT_MS = 24 * 60 * 60 * 1000;

/** @type {Fixtures<object, api.OffstageOptions & api.OffstageFixtures, PlaywrightTestArgs, PlaywrightWorkerArgs & PlaywrightWorkerOptions>} */
const fixtures = {
  offstage: [{}, { scope: "worker", option: true }],

  // Port and browser come in one lease, so that a worker holds nothing while it waits. That wait is no test's time.
  lease: [
    async ({ offstage, browserName, connectOptions, headless }, use, worker) => {
      const tag = `playwright ${worker.project.name || browserName} ${worker.parallelIndex}`;
      const wait_ms = offstage.wait === false ? undefined : WAIT_MS;
      const slot = { tag, ports: 1, desktop: Boolean(offstage.screen || offstage.wm), any_slot: true, wait_ms };
      const lease = await (browserName === "chromium" && !connectOptions
        ? leaseBrowser({ ...slot, headless, ...offstage })
        : leaseSlot({ ...slot, ports: offstage.ports ?? 1 }));
      await use(lease);
      await lease.release();
    },
    { scope: "worker", timeout: 0 },
  ],

  port: [({ lease }, use) => use(lease.port), { scope: "worker" }],

  browser: [
    async ({ lease, playwright, browserName, connectOptions, channel, launchOptions }, use, worker) => {
      const type = playwright[browserName];
      let browser;
      if (lease.browser) {
        if (worker.workerIndex === 0) warnOfUnused({ channel, ...launchOptions });
        browser = await type.connectOverCDP(lease.browser.ws_url, { slowMo: launchOptions.slowMo });
      } else {
        browser = await (connectOptions ? type.connect(connectOptions.wsEndpoint, connectOptions) : type.launch());
      }
      await use(browser);
      await browser.close();
    },
    { scope: "worker", timeout: 0 },
  ],

  // Each test has a new context, which would have none of the profile's logins.
  context: async ({ context, browser, lease, offstage }, use) => {
    if (lease.browser && offstage.profile) await context.addCookies(await browser.contexts()[0].cookies());
    await use(context);
  },
};

/** @type {typeof api.test} */
export const test = base.extend(fixtures);
export default test;

/** @param {Record<string, unknown>} options */
function warnOfUnused(options) {
  const unused = ["args", "channel", "env", "executablePath", "ignoreDefaultArgs", "proxy"].filter((name) => options[name]);
  if (unused.length > 0) {
    console.warn(`offstage: a leased browser is running already, so it ignores ${unused.join(", ")}; see offstaged --help for --browser-path and --browser-arg`);
  }
}
