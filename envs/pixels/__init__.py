"""Tasks that show a picture, and windows onto it as measurements. docs/pixels.md is the manual."""
