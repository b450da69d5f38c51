export default {
  workers: 1,
  timeout: 120_000,
  reporter: "./reporter.mjs",
  use: { testIdAttribute: "data-qa", screenshot: "only-on-failure" },
  projects: [
    { name: "defaults", testMatch: "defaults.spec.mjs", use: { trace: "retain-on-failure", video: "retain-on-failure" } },
    { name: "reuse", testMatch: "reuse.spec.mjs", use: { reuseContext: true, launchOptions: { slowMo: 1, args: [], chromiumSandbox: false } } },
    { name: "launch options", testMatch: "launch.spec.mjs" },
  ],
};
