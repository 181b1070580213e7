"""The names of the ways to scale a frame, which the commands need before any model is loaded."""

from typing import Literal

Scaling = Literal["auto", "whole", "tiles", "economy"]

SCALING_HELP = (
    "auto tiles a large frame when its objects would be too small. whole never tiles, and tiles "
    "always does. economy also shrinks when low, and skips the sky."
)
DEFAULT_MAX_TILES = 64
