"""The settings that bring Stable-Baselines3 into a run."""

from typing import Literal

from lookout.app.config.section import Section


class SB3Settings(Section):
    """Stable-Baselines3"""

    engine: Literal["native"] = "native"
    """Whose learners train the pair."""
