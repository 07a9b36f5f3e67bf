"""Users' text on a terminal."""


def printable(text: str) -> str:
    """Control characters are spelt out, so that a name cannot move the cursor."""
    return text if text.isprintable() else ascii(text)
