import assert from "node:assert/strict";
import { test } from "node:test";
import { optionsNeedingLaunch } from "../lib/fixture/launch.js";

test("only the settings that a running browser cannot honour need a launch", () => {
  delete process.env.SELENIUM_REMOTE_URL;
  process.env.PWDEBUG = "0";
  assert.deepEqual(optionsNeedingLaunch({ headless: false, slowMo: 5, timeout: 1, tracesDir: "t", args: [], chromiumSandbox: false, channel: undefined }), []);
  const options = {
    args: ["--lang=de"], channel: "chrome", chromiumSandbox: true, downloadsPath: "d", env: {},
    executablePath: "e", ignoreDefaultArgs: true, proxy: { server: "p" }, ofALaterVersion: 1,
  };
  assert.deepEqual(optionsNeedingLaunch(options), Object.keys(options));
  Object.assign(process.env, { PWDEBUG: "1", SELENIUM_REMOTE_URL: "http://grid.test" });
  assert.deepEqual(optionsNeedingLaunch({}), ["PWDEBUG", "SELENIUM_REMOTE_URL"]);
});
