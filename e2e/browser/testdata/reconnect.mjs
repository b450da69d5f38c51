// Connects to a leased browser with each client, and has every tab run a script. It prints the number of tabs that each client found.
import { chromium } from "playwright-core";
import puppeteer from "puppeteer-core";

const url = process.argv[2];

const playwright = await chromium.connectOverCDP(url);
const pages = playwright.contexts()[0].pages();
console.log((await Promise.all(pages.map((page) => page.title()))).length);
await playwright.close();

const browser = await puppeteer.connect({ browserURL: url });
const tabs = await browser.pages();
console.log((await Promise.all(tabs.map((tab) => tab.title()))).length);
await browser.disconnect();
