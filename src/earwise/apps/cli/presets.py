"""`earwise presets`: the presets and their settings."""

from typing import Annotated

import typer

from earwise.apps.cli import printing


def presets(
    name: Annotated[str | None, typer.Argument(help="Print all of this preset's settings, as YAML.")] = None,
    conversations: Annotated[bool, typer.Option("--conversations", help="Those for conversations.")] = False,
) -> None:
    """List the presets."""
    import yaml

    from earwise.core import settings

    if name:
        job = settings.jobs_of(name)[-1] if conversations else None
        values = settings.resolve(name, job=job).model_dump(mode="json")
        print(yaml.safe_dump(values, sort_keys=False), end="")
    else:
        rows = [
            [key, " and ".join(settings.jobs_of(key)), preset["summary"]]
            for key, preset in settings.presets().items()
        ]
        printing.table(["Preset", "For", "What it is"], rows)
