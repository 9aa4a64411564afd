"""Makes a folder of sample files to sort: `python -m examples.file_organiser.make_sample [FOLDER]`."""

import sys
from pathlib import Path

NAMES = ("beach.jpg", "cat.png", "invoice.pdf", "notes.txt", "song.mp3")


def make_sample(folder: Path) -> None:
    """Raises FileExistsError rather than touch a folder that is already there."""
    folder.mkdir(parents=True)
    for name in NAMES:
        (folder / name).write_text(f"A stand-in for {name}.\n", encoding="utf-8")


def main() -> None:
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("inbox")
    try:
        make_sample(folder)
    except FileExistsError:
        sys.exit(f"{folder} already exists. Remove it, or name another folder.")
    print(f"Made {folder}, holding {', '.join(NAMES)}.")


if __name__ == "__main__":
    main()
