"""Making anyone's text safe to print."""

import re

# `##[cmd]` works anywhere in a line of an Actions log, as `##vso[cmd]` does on Azure Pipelines.
_INLINE_COMMAND = re.compile(r"(##(?:vso)?)\[", re.IGNORECASE)
_LEADING_COMMAND = re.compile(r"^( *)::")

COMMAND = re.compile(r"(?<![^ (])`(?P<command>[\w-][\w .:=/-]*)`(?=[.,;:)]*(?: |$))")
"""Messages put commands in backticks."""


def printable(text: str) -> str:
    """One line that a terminal shows and a CI runner does not obey. What is unsafe becomes a visible escape."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)
    if "##" not in text and "::" not in text:
        return text
    return _LEADING_COMMAND.sub(r"\1\\::", _INLINE_COMMAND.sub(r"\1\\[", text))
