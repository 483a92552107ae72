"""The one exception that stands for a user's mistake, and the one warning."""

from collections.abc import Collection, Iterable


class CatchError(ValueError):
    """Input or settings that cannot be used. The message is one line: file, record and remedy."""


class CatchWarning(UserWarning):
    """Writing results does something to an earlier one that the user should know of."""


class NoAbundances(CatchError):
    """De novo detection was asked for, but nothing says which sequences are the abundant ones."""


class UnlikeReference(CatchError):
    """Most sequences are of another gene than the reference."""


def brief(text: str, width: int = 60) -> str:
    """The start of a user's text, to quote in a message. Ids can be whole sequences."""
    text = " ".join(text[: 2 * width].split())
    return text if len(text) <= width else text[: width - 3] + "..."


def listed(names: Iterable[str], most: int = 8) -> str:
    """Some names, for a message."""
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(brief(name, 40) for name in names[:most]) + rest


def check_settings(owner: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuse a misspelt keyword of a call that takes `**settings`, whose signature cannot list them."""
    for name in given:
        if name not in known:
            raise CatchError(f"{owner} has no setting {brief(name)}; it has {', '.join(known)}")
