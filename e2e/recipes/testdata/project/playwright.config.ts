import { defineConfig, type OffstageOptions } from "@offstage-dev/client/playwright";

export default defineConfig<object, OffstageOptions>({
  fullyParallel: true,
  workers: 4,
  timeout: 120_000,
  expect: { timeout: 60_000 },
  reporter: "list",
  projects: [
    { name: "side-by-side", testMatch: "meet.spec.ts" },
    { name: "launch", testMatch: "launch.spec.ts", use: { headless: false, launchOptions: { args: ["--js-flags=--expose-gc"] } } },
    { name: "upload", testMatch: "upload.spec.ts" },
    {
      name: "features",
      testMatch: "features.spec.ts",
      fullyParallel: false,
      use: { offstage: { profile: "work", copy: true }, trace: "on", screenshot: "on", launchOptions: { args: ["--lang=de"] } },
    },
  ],
});
