"""Wording that the command line, the pages and reports share. It is light to import."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
