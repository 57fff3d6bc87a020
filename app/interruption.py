"""Ctrl-C and SIGTERM, put off until the run can be saved."""

import signal
import threading
from pathlib import Path
from typing import Any, Self


class Interrupted(KeyboardInterrupt):
    """A signal stopped the run in `path`, which was saved at `step`."""

    def __init__(self, path: Path, step: int, signal_number: int) -> None:
        super().__init__(f"{path} was stopped and saved at step {step:,}.")
        self.path, self.step, self.signal_number = path, step, signal_number


class StopRequest:
    """Notes the first signal. Ctrl-C after that stops at once, for a task that hangs."""

    def __init__(self) -> None:
        self.signal_number: int | None = None
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._previous[number] = signal.signal(number, self._note) or signal.SIG_DFL
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def _note(self, number: int, _: object) -> None:
        if self.signal_number is not None and number == signal.SIGINT:
            raise KeyboardInterrupt
        self.signal_number = number
