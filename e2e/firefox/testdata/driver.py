"""Usage: driver.py GECKODRIVER quit|stay

Prints the title of the current tab and the pid of geckodriver. It then quits, or stays connected until it is killed.
"""

import os
import signal
import sys

from selenium import webdriver
from selenium.webdriver.firefox.service import Service

arguments = ["--connect-existing", "--marionette-port", os.environ["OFFSTAGE_MARIONETTE_PORT"]]
service = Service(sys.argv[1], service_args=arguments, log_path=os.devnull)
with webdriver.Firefox(service=service) as driver:
    print(driver.title, service.process.pid, sep="\n", flush=True)
    if sys.argv[2] == "stay":
        signal.pause()
