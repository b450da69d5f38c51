"""Runs Selenium scenarios, and prints what each saw as "name: value".

Usage: scenarios.py SITE headed|headless

It attaches to a lease's browser if there is one, and otherwise lets the driver start its own.
The browser is Firefox if GECKODRIVER names that program. The scenarios in CHROMIUM are then left out.
"""

import base64
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlparse

import trio
from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.support import expected_conditions
from selenium.webdriver.support.ui import Select, WebDriverWait
from trio_websocket import open_websocket_url

SITE, MODE = sys.argv[1:]
GECKODRIVER = os.environ.get("GECKODRIVER")
TIMEOUT = 30


def start_firefox(**capabilities):
    options, arguments = webdriver.FirefoxOptions(), []
    for name, value in capabilities.items():
        options.set_capability(name, value)
    if port := os.environ.get("OFFSTAGE_MARIONETTE_PORT"):
        arguments = ["--connect-existing", "--marionette-port", port]
    else:
        options.binary_location = os.path.realpath(os.environ["OFFSTAGE_FIREFOX_PATH"])
        # The site stands in for a proxy, which keeps Firefox's own requests on this machine.
        options.set_preference("network.proxy.type", 1)
        for scheme in ("http", "ssl"):
            options.set_preference(f"network.proxy.{scheme}", "127.0.0.1")
            options.set_preference(f"network.proxy.{scheme}_port", urlparse(SITE).port)
        if MODE == "headless":
            options.add_argument("--headless")
    return webdriver.Firefox(options=options, service=FirefoxService(GECKODRIVER, service_args=arguments, log_path=os.devnull))


def start_chromium(**capabilities):
    options = webdriver.ChromeOptions()
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    for name, value in capabilities.items():
        options.set_capability(name, value)
    if address := os.environ.get("OFFSTAGE_CDP_ADDR"):
        options.debugger_address = address
    else:
        options.add_argument("--disable-component-update")
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        if MODE == "headless":
            options.add_argument("--headless")
            options.add_argument("--screen-info={1280x1024}")
    return webdriver.Chrome(options=options, service=Service(shutil.which("chromedriver")))


def find(driver, name):
    return driver.find_element(By.ID, name)


def wait(driver, condition):
    return WebDriverWait(driver, TIMEOUT, poll_frequency=0.05).until(condition)


def first_tabs(driver):
    return len(driver.window_handles)


def automation_flag(driver):
    return driver.execute_script("return navigator.webdriver")


def large_result(driver):
    return [len(driver.execute_script("return 'x'.repeat(arguments[0])", n)) for n in (300_000, 5_000_000)]


def large_argument(driver):
    return driver.execute_script("return arguments[0].length", "é" * 1_000_000)


def async_script(driver):
    return driver.execute_async_script("setTimeout(arguments[0], 0, 'later')")


def large_screenshot(driver):
    driver.execute_script("noise()")
    element = driver.find_element(By.TAG_NAME, "canvas")
    return [len(png) > 500_000 for png in (driver.get_screenshot_as_png(), element.screenshot_as_png)]


def history(driver):
    driver.get(SITE + "/other")
    driver.back()
    titles = [driver.title]
    driver.forward()
    driver.refresh()
    return [*titles, driver.title]


def forms(driver):
    find(driver, "text").send_keys("héllo", Keys.BACKSPACE)
    Select(find(driver, "choice")).select_by_visible_text("two")
    return [find(driver, name).get_property("value") for name in ("text", "choice")]


def hover(driver):
    ActionChains(driver).move_to_element(find(driver, "menu")).perform()
    return find(driver, "menu").text


def mouse(driver):
    button = find(driver, "twice")

    def double_click(_):
        ActionChains(driver).double_click(button).perform()
        return button.text != "click"

    wait(driver, double_click)  # the driver sends two single clicks if the page is slow to take the first
    seen = [button.text]
    ActionChains(driver).context_click(button).perform()
    wait(driver, lambda _: button.text != seen[0])
    seen.append(button.text)
    ActionChains(driver).scroll_by_amount(0, 300).perform()
    return [*seen, wait(driver, lambda d: d.execute_script("return scrollY == 300"))]


def copy_and_paste(driver):
    field = find(driver, "text")
    field.send_keys("ab")
    for key in "acvv":
        field.send_keys(Keys.CONTROL, key)
    return field.get_property("value")


def frames(driver):
    driver.switch_to.frame("frame")
    text = driver.find_element(By.TAG_NAME, "p").text
    driver.switch_to.default_content()
    return text


def alerts(driver):
    find(driver, "ask").click()
    alert = wait(driver, expected_conditions.alert_is_present())
    question = alert.text
    alert.send_keys("Ann")
    alert.accept()
    wait(driver, lambda d: d.title != "home")  # the page goes on only after the command has returned
    return [question, driver.title]


def tabs_and_windows(driver):
    home = driver.current_window_handle
    find(driver, "popup").click()
    wait(driver, expected_conditions.number_of_windows_to_be(2))
    driver.switch_to.new_window("tab")
    driver.switch_to.new_window("window")
    counts = [len(driver.window_handles)]
    for handle in set(driver.window_handles) - {home}:
        driver.switch_to.window(handle)
        driver.close()
    driver.switch_to.window(home)
    return [*counts, len(driver.window_handles)]


def cookies(driver):
    driver.add_cookie({"name": "a", "value": "1", "sameSite": "Strict"})
    seen = [driver.get_cookie("a"), driver.execute_script("return document.cookie")]
    driver.delete_all_cookies()
    return [*seen, driver.get_cookies()]


def upload(driver):
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("uploaded")
        file.flush()
        find(driver, "file").send_keys(file.name)
        return driver.execute_script("return file.files[0].text()")


def download(driver):
    """Also says which folder got the file."""
    folders = {"home": Path.home() / "Downloads", "working folder": Path.cwd()}
    if lease := os.environ.get("OFFSTAGE_DIR"):
        folders["lease"] = Path(lease)
    find(driver, "download").click()
    return wait(driver, lambda _: [
        [name, file.read_text()] for name, folder in folders.items() for file in folder.rglob("report.txt") if file.stat().st_size
    ])


def print_page(driver):
    return base64.b64decode(driver.print_page())[:5].decode()


def set_window_rect(driver):
    driver.set_window_rect(40, 50, 700, 500)
    wait(driver, lambda d: d.execute_script("return outerWidth == 700"))
    return driver.get_window_rect()


def maximize(driver):
    driver.maximize_window()
    wait(driver, lambda d: d.execute_script("return outerWidth == screen.availWidth"))
    return driver.get_window_size()


def fullscreen(driver):
    driver.fullscreen_window()
    wait(driver, lambda d: d.execute_script("return outerHeight == screen.height"))
    return driver.get_window_size()


def minimize(driver):
    driver.set_window_size(700, 500)
    driver.minimize_window()
    wait(driver, lambda d: d.execute_script("return document.hidden"))
    driver.set_window_size(800, 600)
    wait(driver, lambda d: d.execute_script("return !document.hidden"))
    return driver.get_window_size()


def logs(driver):
    driver.execute_script("console.warn('a warning')")
    return [
        wait(driver, lambda d: any("a warning" in entry["message"] for entry in d.get_log("browser"))),
        any("Network.responseReceived" in entry["message"] for entry in driver.get_log("performance")),
    ]


def cdp_commands(driver):
    driver.execute_cdp_cmd("Network.enable", {})
    driver.execute_cdp_cmd("Network.setExtraHTTPHeaders", {"headers": {"X-Test": "sent"}})
    driver.get(SITE + "/header")
    return driver.title


def network_conditions(driver):
    driver.set_network_conditions(offline=True, latency=0, throughput=1 << 20)
    online = driver.execute_script("return navigator.onLine")
    driver.delete_network_conditions()
    return online


def permissions(driver):
    driver.set_permissions("geolocation", "denied")
    return driver.execute_script("return navigator.permissions.query({name: 'geolocation'}).then(p => p.state)")


def directed_download(driver):
    with tempfile.TemporaryDirectory() as folder:
        driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": folder})
        find(driver, "download").click()
        file = Path(folder, "report.txt")
        return wait(driver, lambda _: file.exists() and file.read_text())


def bidi(driver):
    async def count_contexts():
        async with open_websocket_url(driver.capabilities["webSocketUrl"]) as socket:
            await socket.send_message(json.dumps({"id": 1, "method": "browsingContext.getTree", "params": {}}))
            contexts = json.loads(await socket.get_message())["result"]["contexts"]
            return [context["url"].replace(SITE, "") for context in contexts]

    return trio.run(count_contexts)


def untrusted_certificate(driver):
    driver.get(os.environ["UNTRUSTED_SITE"])
    return driver.title


def cookie_from_last_session(driver):
    return driver.get_cookie("earlier") is not None


STANDARD = [
    first_tabs, automation_flag, large_result, large_argument, async_script, large_screenshot, history, forms, hover, mouse,
    copy_and_paste, frames, alerts, tabs_and_windows, cookies, upload, download, print_page,
    set_window_rect, maximize, fullscreen, minimize,
]
CHROMIUM = [logs, cdp_commands, network_conditions, permissions, directed_download]


def run(driver, scenarios):
    for scenario in scenarios:
        try:
            driver.get(SITE)
            seen = json.dumps(scenario(driver), sort_keys=True, ensure_ascii=False)
        except WebDriverException as error:
            seen = f"failed with {type(error).__name__} {(error.msg or '').splitlines()[:1]}"
        print(f"{scenario.__name__}: {seen}", flush=True)


start = start_firefox if GECKODRIVER else start_chromium
with start() as session:
    run(session, STANDARD if GECKODRIVER else STANDARD + CHROMIUM)
    session.add_cookie({"name": "earlier", "value": "1"})
with start(webSocketUrl=True, acceptInsecureCerts=True) as session:
    run(session, [cookie_from_last_session, bidi, untrusted_certificate])
print("finished")
