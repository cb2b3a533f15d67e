"""Blender's real window on a virtual screen, worked by mouse and keys, and seen by screenshot."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ImageGrab

WIDTH, HEIGHT = 1600, 1200


class Window:
    def __init__(self, folder, display):
        self.folder, self.display = folder, display

    def ask(self, *lines):
        """Run statements in Blender; the last line is an expression, whose value comes back."""
        (self.folder / "draft question").write_text("\n".join(lines))
        (self.folder / "draft question").replace(self.folder / "question")
        answer = self.folder / "answer"
        wait_until(answer.exists, f"Blender answers; see {self.folder / 'log'}")
        reply = json.loads(answer.read_text())
        answer.unlink()
        assert "error" not in reply, reply["error"]
        return reply["value"]

    def wait_for(self, expression):
        wait_until(lambda: self.ask(expression), expression)

    def xdotool(self, *words):
        """Returns once Blender has handled the event and drawn."""
        env = os.environ | {"DISPLAY": self.display}
        subprocess.run(["xdotool", *map(str, words)], env=env, check=True)
        for _ in range(3):
            self.ask("None")

    def point(self, right, down):
        """Move to a place in the sidebar, measured from its top left corner."""
        x, top = self.ask("sidebar.x, sidebar.y + sidebar.height")
        self.xdotool("mousemove", x + right, HEIGHT - top + down)

    def click(self, right, down):
        self.point(right - 1, down)
        self.point(right, down)
        self.xdotool("click", 1)

    def screenshot(self):
        return ImageGrab.grab(xdisplay=self.display)

    def view(self):
        """The middle of the 3D view, once it is at full quality."""
        for _ in range(2):
            self.ask("area.tag_redraw()")
            self.ask("None")
            self.wait_for("viewport.settled()")
        return self.glance()

    def glance(self):
        """The middle of the 3D view, as it is now."""
        x, y = self.ask("region.x + region.width // 2, region.y + region.height // 2")
        box = (x - 250, HEIGHT - y - 250, x + 250, HEIGHT - y + 250)
        return np.asarray(self.screenshot().crop(box), int)


def wait_until(condition, what, limit_s=120):
    deadline = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < deadline, f"Timed out waiting until {what}"
        time.sleep(0.02)


@contextmanager
def open_window(blender, extension_zip, folder):
    command = ["Xvfb", "-displayfd", "1", "-dpi", "96", "-screen", "0", f"{WIDTH}x{HEIGHT}x24"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as screen,
        (folder / "log").open("w") as log,
    ):
        display = f":{screen.stdout.readline().strip()}"
        script = Path(__file__).with_name("inside.py")
        geometry = ["--window-geometry", "0", "0", str(WIDTH), str(HEIGHT)]
        program = subprocess.Popen(
            [blender, *geometry, "--python", script, "--", extension_zip],
            env=os.environ | {"DISPLAY": display, "BLENDER_USER_RESOURCES": str(folder)},
            stdout=log,
            stderr=log,
        )
        try:
            yield Window(folder, display)
        finally:
            program.kill()
            program.wait()
            screen.terminate()
