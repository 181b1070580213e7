"""Finding a source's files."""

import re
from pathlib import Path

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp")
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".ts", ".mts", ".mpg", ".wmv")


def natural_order(path: Path) -> list[tuple[int, str]]:
    """A sort key that puts `flight_2` before `flight_10`."""
    parts = re.split(r"([0-9]+)", str(path))
    return [(int(part), part) if index % 2 else (-1, part) for index, part in enumerate(parts)]


def find_files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In the folder and below it, without the hidden files that systems leave on memory cards."""
    found = (
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
    )
    return sorted(found, key=natural_order)
