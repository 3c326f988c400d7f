"""Reads the user's text files, and words a count."""

from pathlib import Path


def read_text(path: Path, refusal: type[Exception], kind: str = "", most_mb: int = 0) -> str:
    """UTF-8, with or without a byte order mark. A message calls the file by its `kind`."""
    name = f"the {kind} {path}" if kind else path
    try:
        if most_mb and path.stat().st_size > most_mb << 20:
            raise refusal(f"{path} is larger than a {kind} may be ({most_mb} MB).")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise refusal(f"Cannot read {name}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise refusal(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
