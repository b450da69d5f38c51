// The one import that a project changes, and the site as every test's baseURL.
import { serve } from "../site.mjs";

/** @type {typeof import("@playwright/test")} */
const { test: imported, expect } = await import(process.env.TEST_IMPORT ?? "@playwright/test");
const site = await serve();

export const test = imported.extend({ baseURL: site });
export { expect };
