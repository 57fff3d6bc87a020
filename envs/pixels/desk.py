"""The order desk of a task with a frame: the only way from its pixels to what the agents know."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from lookout.envs.arrays import Array, Bools, Floats, Ints
from lookout.envs.compiled import kernel
from lookout.envs.desk import Desk
from lookout.envs.knowledge import Knowledge
from lookout.envs.task import Batch
from lookout.envs.terms import Terms


@dataclass
class Sight(Knowledge):
    """With what the windows of this step and of the K before it showed, the latest first.

    Each crop is cut when it is bought, so a later window uncovers nothing of an earlier frame.
    """

    crops: Array  # [B, K + 1, height, width, channels] uint8; 0 beyond a smaller window
    boxes: Ints  # [B, K + 1, 4]

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"crops": self.crops, "boxes": self.boxes}


class WindowDesk(Desk):
    """Opens at most one window a step in each episode: the largest that is asked for."""

    known: Sight
    frames: Array
    _row_arrays = (*Desk._row_arrays, "frames", "_aim")

    def __init__(self, terms: Terms, size: int) -> None:
        assert terms.screen is not None
        self._screen = screen = terms.screen
        self._largest_first = screen.windows[np.argsort(-screen.shares, kind="stable")]
        super().__init__(terms, size)
        self.frames = np.zeros((size, *screen.frame.shape), np.uint8)
        self._aim = np.zeros((size, 2))

    def watch(self, batch: Batch) -> None:
        self.frames = cast(Any, batch).frames()

    def aim(self, aim: Floats) -> None:
        """Say where this step's window goes, [B, 2], before it opens. By default: the middle."""
        self._aim = np.where(self.known.boxes[:, 0, 2:] > 0, self._aim, aim)

    def reveal(self) -> None:
        super().reveal()
        known, screen = self.known, self._screen
        rows, window = np.nonzero(known.ordered[:, screen.windows])
        known.boxes[rows, 0] = screen.boxes(window, self._aim[rows])
        _cut(known.crops, self.frames, known.boxes)

    def close(self, action: Array) -> None:
        super().close(action)
        for history in (self.known.crops, self.known.boxes):
            history[:, 1:] = history[:, :-1]
            history[:, 0] = 0
        self._aim = np.zeros_like(self._aim)

    def _grant(self, request: Bools, blocked: Bools, allowance: Floats) -> None:
        known, windows = self.known, self._largest_first
        if len(windows) > 1:
            request = request.copy()
            asked = request[:, windows] & ~known.ordered[:, windows].any(axis=1, keepdims=True)
            request[:, windows] = asked & (asked.cumsum(axis=1) == 1)
        super()._grant(request, blocked, allowance)

    def _blank_knowledge(self, size: int) -> Sight:
        depth = self.terms.frame_stack + 1
        return Sight(
            self.terms.catalogue,
            **super()._blank_knowledge(size).arrays(),
            crops=np.zeros((size, depth, *self._screen.crop_shape), np.uint8),
            boxes=np.zeros((size, depth, 4), np.int64),
        )


@kernel
def _cut(crops: Array, frames: Array, boxes: Ints) -> None:
    for row in range(len(frames)):
        top, left, height, width = boxes[row, 0]
        for y in range(height):
            source, target = frames[row, top + y].ravel(), crops[row, 0, y].ravel()
            start = left * frames.shape[3]
            for i in range(width * frames.shape[3]):
                target[i] = source[start + i]
