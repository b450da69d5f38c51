"""A Qt text editor that reports what happens to it, one JSON string a line.

Usage: editor.py TITLE X Y [MILLISECONDS-PER-KEY]
"""
import json
import sys
import time

from PyQt5.QtCore import Qt
from PyQt5.QtWidgets import QApplication, QPlainTextEdit

MODIFIERS = {"ctrl": Qt.ControlModifier, "shift": Qt.ShiftModifier, "alt": Qt.AltModifier}
BUTTONS = {Qt.LeftButton: "left", Qt.MiddleButton: "middle", Qt.RightButton: "right"}


def report(what, event, detail):
    held = "".join(name + "+" for name, mask in MODIFIERS.items() if event.modifiers() & mask)
    print(json.dumps(f"{what} {held}{detail} {event.globalX()},{event.globalY()}"), flush=True)


class Editor(QPlainTextEdit):
    def keyPressEvent(self, event):
        if event.key() == Qt.Key_S and event.modifiers() & Qt.ControlModifier:
            print(json.dumps(self.toPlainText()), flush=True)
            return
        time.sleep(delay)
        super().keyPressEvent(event)

    def mousePressEvent(self, event):
        report("press", event, BUTTONS[event.button()])

    def mouseDoubleClickEvent(self, event):
        report("double", event, BUTTONS[event.button()])

    def mouseReleaseEvent(self, event):
        report("release", event, BUTTONS[event.button()])

    def wheelEvent(self, event):
        report("wheel", event, f"{event.angleDelta().x()}/{event.angleDelta().y()}")

    def contextMenuEvent(self, event):
        pass


delay = int(sys.argv[4]) / 1000 if len(sys.argv) > 4 else 0
app = QApplication([])
editor = Editor()
editor.setWindowTitle(sys.argv[1])
editor.setGeometry(int(sys.argv[2]), int(sys.argv[3]), 300, 200)
editor.show()
app.exec_()
