# Connects to the lease's browser with each client, then fetches a page that must still go through the proxy.
echo "curl: $(curl -s -o /dev/null -w '%{http_code}' "$OFFSTAGE_CDP_URL/json/version")"
node -e '
require(process.argv[1]).chromium.connectOverCDP(process.env.OFFSTAGE_CDP_URL).then(async (browser) => {
  console.log("Playwright:", browser.isConnected());
  await browser.close();
})' "$1"
/usr/bin/python3 - <<'PYTHON'
import os, shutil, urllib.request
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

print("urllib:", urllib.request.urlopen(os.environ["OFFSTAGE_CDP_URL"] + "/json/version").status)
options = webdriver.ChromeOptions()
options.debugger_address = os.environ["OFFSTAGE_CDP_ADDR"]
with webdriver.Chrome(options=options, service=Service(shutil.which("chromedriver"))) as driver:
    print("Selenium:", driver.execute_script("return 6 * 7"))
PYTHON
echo "elsewhere: $(curl -s http://elsewhere.invalid/)"
