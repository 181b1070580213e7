"""Finding a source's files."""

import re
import unicodedata
from pathlib import Path

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp")
VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".ts", ".mts", ".mpg", ".wmv")


def natural_order(path: Path) -> list[tuple[int, str]]:
    """A sort key that puts `flight_2` before `flight_10`."""
    parts = re.split(r"([0-9]+)", str(path))
    return [(int(part), part) if index % 2 else (-1, part) for index, part in enumerate(parts)]


def folded(name: str) -> str:
    """The same for a name in any letter case, and however its accents are stored."""
    return unicodedata.normalize("NFKC", name).casefold()


def last_part(path: str) -> str:
    """Of a path that was written on Windows or elsewhere."""
    return path.replace("\\", "/").rpartition("/")[2]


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
