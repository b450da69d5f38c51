// Uses what a person in control would intercept: dialogs, file choosers and HTTP sign-in.
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";

const [browserURL, first, second] = process.argv.slice(2);
const credentials = { username: "ada", password: "pä ss" };
const form = "<input type=file>", chosen = "document.querySelector('input').files[0].name";

const browser = await chromium.connectOverCDP(browserURL);
const context = await browser.newContext({ httpCredentials: credentials });
const page = await context.newPage();
page.setDefaultTimeout(0);
page.on("dialog", (dialog) => dialog.accept("mine"));
await page.setContent(form);
const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.click("input")]);
await chooser.setFiles(import.meta.filename);
console.log("playwright:", await page.evaluate("prompt()"), await page.evaluate(chosen), await page.goto(`${first}/a`).then(() => page.title()));
await browser.close();

const { webSocketDebuggerUrl } = await (await fetch(`${browserURL}/json/version`)).json();
const other = await puppeteer.connect({ browserWSEndpoint: webSocketDebuggerUrl, defaultViewport: null });
const tab = await other.newPage();
tab.setDefaultTimeout(0);
tab.on("dialog", (dialog) => dialog.accept("mine"));
await tab.authenticate(credentials);
await tab.setContent(form);
const [picker] = await Promise.all([tab.waitForFileChooser(), tab.click("input")]);
await picker.accept([import.meta.filename]);
console.log("puppeteer:", await tab.evaluate("prompt()"), await tab.evaluate(chosen), await tab.goto(`${second}/b`).then(() => tab.title()));
await tab.close();
await other.disconnect();
