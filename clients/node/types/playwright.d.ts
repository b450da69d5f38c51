import type {
  PlaywrightTestArgs,
  PlaywrightTestOptions,
  PlaywrightWorkerArgs,
  PlaywrightWorkerOptions,
  TestType,
} from "@playwright/test";
import type { BrowserOptions, Lease } from "./index.js";

export * from "@playwright/test";

export interface OffstageOptions {
  /** What each worker leases. By default that is one port, and a browser that follows Playwright's `headless` option. */
  offstage: Omit<BrowserOptions, "signal" | "onLost" | "onWait">;
}

export interface OffstageFixtures {
  /** The worker's lease. It has no `browser` if Playwright launches or connects to the browser itself. */
  lease: Lease;
  /** A port that only this worker uses. */
  port: number;
}

/** Playwright's `test`, with a leased browser and a port for each worker. */
export const test: TestType<
  PlaywrightTestArgs & PlaywrightTestOptions,
  PlaywrightWorkerArgs & PlaywrightWorkerOptions & OffstageOptions & OffstageFixtures
>;
export default test;
