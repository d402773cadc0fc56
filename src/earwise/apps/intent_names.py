"""The intents that a user names on the command line or in a query."""

from earwise.core.errors import SettingsError
from earwise.core.labels import names


def parse(text: str | None) -> list[str] | None:
    """An empty text is most likely an unset variable, and would have every command rejected."""
    if (intents := names(text)) == []:
        raise SettingsError(
            "The option intents names none. Give some, as in Yes,No, or leave it out for all."
        )
    return intents
