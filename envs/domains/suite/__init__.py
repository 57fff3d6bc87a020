"""Small tasks whose optimal net return is known exactly, one for each reason to measure.

They are a yardstick for the default settings, so they carry no presets, their rewards and prices
are on very different scales, and their parameters do not change.
"""
