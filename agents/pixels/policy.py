"""A policy that also reads the latest crops, each through its eye."""

from typing import Any

import numpy as np
import torch

from lookout.agents.encoding import Encoder
from lookout.agents.networks import load_weights, weights_of
from lookout.agents.pixels.eye import Eye
from lookout.agents.policy import Policy
from lookout.envs.arrays import Array, Floats, Ints
from lookout.envs.knowledge import Knowledge
from lookout.envs.pixels.desk import Sight
from lookout.envs.terms import Terms


class SightEncoder(Encoder):
    """What the eye makes of each of K crops, then their boxes, then the usual inputs.

    A box is as good as a mask: it tells a hidden pixel from a black one.
    """

    def __init__(self, terms: Terms, eye: Eye, *, before_orders: bool, last_action: bool) -> None:
        super().__init__(terms, before_orders=before_orders, last_action=last_action)
        assert terms.screen is not None
        self.eye, self.depth = eye, terms.frame_stack
        self.crop_shape = terms.screen.crop_shape
        self._sides = np.array(terms.screen.frame.shape[:2])
        self._usual = self.size
        self.size += self.depth * (eye.size + 4)

    def stack(self, known: Knowledge) -> tuple[Array, Ints]:
        """The crops, [B, K, ...], and boxes, [B, K, 4]. Before the orders, the last step's lead."""
        assert isinstance(known, Sight)
        latest = slice(self._before_orders, self._before_orders + self.depth)
        return known.crops[:, latest], known.boxes[:, latest]

    def __call__(self, known: Knowledge) -> Floats:
        crops, boxes = self.stack(known)
        with torch.no_grad():
            seen = self.eye(crops.reshape(-1, *self.crop_shape), boxes.reshape(-1, 4))
        corner, size = boxes[..., :2] / self._sides, boxes[..., 2:] / self._sides
        centre = np.where(size > 0, 4 * (corner + size / 2 - 0.5), 0)
        usual = super().__call__(known)[:, : self._usual]
        parts = seen.numpy(force=True), centre, size, usual
        return np.hstack([part.reshape(len(known), -1) for part in parts], dtype=np.float32)


class SightedPolicy(Policy):
    encoder: SightEncoder

    def state_dict(self) -> dict[str, Any]:
        eye = self.encoder.eye
        return super().state_dict() | {"eye": weights_of(eye), "background": eye.background.sums}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        super().load_state_dict(saved)
        eye = self.encoder.eye
        load_weights(eye, saved["eye"])
        eye.background.sums[:] = saved["background"]
        eye.background.refresh()
