"""Files that come with lineside."""

from pathlib import Path


def shipped(folder: str) -> Path:
    """Return the folder `exported_models` or `systemd`: inside the package in a wheel, or at the top of a checkout."""
    here = Path(__file__).resolve().parents[1]
    packaged = here / "_data" / folder
    return packaged if packaged.is_dir() else here.parents[1] / folder
