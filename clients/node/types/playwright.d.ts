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
  /** What each worker asks for, beside one port and a browser that is as `headless` says. */
  offstage: Omit<BrowserOptions, "signal" | "onLost">;
}

export interface OffstageFixtures {
  /** The worker's lease. */
  lease: Lease;
  /** A port that is the worker's alone. */
  port: number;
}

/** Playwright's `test`, with a leased browser and a port for each worker. */
export const test: TestType<
  PlaywrightTestArgs & PlaywrightTestOptions,
  PlaywrightWorkerArgs & PlaywrightWorkerOptions & OffstageOptions & OffstageFixtures
>;
export default test;
