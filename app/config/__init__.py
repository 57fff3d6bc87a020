"""From flags, files and presets to settings, prices and shaping functions."""
