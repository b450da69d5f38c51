// Links Debian's programs to where Playwright looks for the ones that it downloads, so that a stock project finds them.
const fs = require("node:fs");
const path = require("node:path");
// @ts-expect-error the registry is private to Playwright
const { registry } = require("playwright-core/lib/coreBundle").registry;

const [chromium, ffmpeg] = process.argv.slice(2);
for (const [name, program] of Object.entries({ chromium, "chromium-headless-shell": chromium, ffmpeg })) {
  const link = registry.findExecutable(name).executablePath();
  fs.mkdirSync(path.dirname(link), { recursive: true });
  fs.symlinkSync(program, link);
}
