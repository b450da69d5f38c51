"""Reports what a Qt program sees, and the keys that reach it through the X server."""
import subprocess

from PyQt5.QtWidgets import QApplication, QLineEdit

app = QApplication(["parity"])
screen = app.primaryScreen()
print("Qt platform:", app.platformName())
print("Qt screen:", screen.size().width(), screen.size().height(), screen.depth())
print("Qt resolution:", round(screen.logicalDotsPerInch()), round(screen.physicalDotsPerInch()), screen.devicePixelRatio())
print("Qt look:", app.style().objectName(), app.font().toString())

if app.platformName() == "xcb":
    field = QLineEdit()
    field.returnPressed.connect(app.quit)
    field.show()
    app.sync()
    command = f"xdotool windowfocus --sync {int(field.winId())} type 'Hello, Qt!' && xdotool key Return"
    typist = subprocess.Popen(command, shell=True)
    app.exec()
    typist.wait()
    print("Qt text:", field.text())
