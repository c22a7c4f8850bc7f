"""Numbers in messages."""


def counted(number: int, noun: str) -> str:
    """Such as "1 document" or "2,000 documents"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
