// Playwright Test, with a leased browser and a port for each worker.
/** @import * as api from "../types/playwright.js" */
/** @import { Fixtures, PlaywrightTestArgs, PlaywrightWorkerArgs, PlaywrightWorkerOptions } from "@playwright/test" */
import { test as base } from "@playwright/test";
import { attach } from "./fixture/attach.js";
import { debugging, launch, optionsNeedingLaunch } from "./fixture/launch.js";
import { leaseForTests, splitBrowserOptions } from "./shared.js";

export * from "@playwright/test";

/**
 * How long a worker may queue. A worker beyond the broker's limit waits for another to run out of tests, which can take as long
 * as the whole run.
 */
const WAIT_MS = 24 * 60 * 60 * 1000;

/** @param {string} message */
const warn = (message) => console.warn(`offstage: ${message}`);

/** @type {Fixtures<object, api.OffstageOptions & api.OffstageFixtures, PlaywrightTestArgs, PlaywrightWorkerArgs & PlaywrightWorkerOptions>} */
const fixtures = {
  offstage: [{}, { scope: "worker", option: true }],

  // The port and the browser come in one lease, so that a worker holds nothing while it waits. The wait does not count towards
  // any test's timeout.
  lease: [
    async ({ offstage, browserName, connectOptions, headless, channel, launchOptions }, use, worker) => {
      const { browser, ...slot } = splitBrowserOptions({ headless, ...offstage });
      if (browser.engine === "firefox") throw new Error("Playwright cannot drive the stock Firefox that offstage lends; drop engine, and give the project browserName: \"firefox\"");
      const unhonoured = optionsNeedingLaunch({ ...launchOptions, channel });
      // Only a leased browser has a profile, a preset and so on, so asking for one of those overrides the launch options.
      const leaseOnly = Object.entries(browser).filter(([name, value]) => name !== "headless" && name !== "engine" && value).map(([name]) => name);
      const leased = browserName === "chromium" && !connectOptions && (unhonoured.length === 0 || leaseOnly.length > 0);
      if (leased && unhonoured.length > 0) {
        warn(`the ${leaseOnly[0]} option needs a leased browser, which is running already, so it ignores ${unhonoured.join(", ")}; ` +
          "put browser-path and browser-arg in a preset instead");
      } else if (!leased && leaseOnly.length > 0) {
        warn(`only a leased Chromium has ${leaseOnly.join(", ")}, so this worker's ${connectOptions ? "remote browser" : browserName} does not`);
      }
      // Only on Linux can a browser's environment put it on a desktop.
      const launchesWindow = !leased && !connectOptions && !headless && !debugging() && process.platform === "linux";
      const lease = await leaseForTests({
        tag: `playwright ${worker.project.name || browserName} ${worker.parallelIndex}`,
        ports: 1,
        desktop: launchesWindow || Boolean(slot.screen || slot.dpi || slot.wm || slot.desktop_kind),
        any_slot: true,
        wait_ms: slot.wait === false ? undefined : WAIT_MS,
        onWait: warn,
        ...slot,
        ...(leased && { browser }),
      });
      await use(lease);
      await lease.release();
    },
    { scope: "worker", timeout: 0 },
  ],

  port: [({ lease }, use) => use(lease.port), { scope: "worker" }],

  browser: [
    async ({ lease, offstage, playwright, browserName, connectOptions, headless, channel, launchOptions }, use, worker) => {
      const type = playwright[browserName];
      const options = { ...launchOptions, headless, channel };
      let browser;
      if (lease.browser) browser = await attach(playwright, lease.browser.ws_url, options, hasProfile(offstage));
      else if (connectOptions) browser = await type.connect(connectOptions.wsEndpoint, { ...connectOptions, ...{ launchOptions: options } });
      else browser = await launch(type, options, lease);
      if (process.env.PLAYWRIGHT_DASHBOARD && !connectOptions) await browser.bind(`worker-${worker.parallelIndex}`);
      await use(browser);
      await browser.close({ reason: "Test ended." });
    },
    { scope: "worker", timeout: 0 },
  ],

  // Each test has a new context, which would have none of the profile's logins.
  context: async ({ context, browser, lease, offstage }, use) => {
    if (lease.browser && hasProfile(offstage)) await context.addCookies(await browser.contexts()[0].cookies());
    await use(context);
  },
};

/** @type {typeof api.test} */
export const test = base.extend(fixtures);
export default test;

/** @param {api.OffstageOptions["offstage"]} options */
function hasProfile(options) {
  return Boolean(splitBrowserOptions(options).browser.profile);
}
