"""`earwise home`: a home file from a running Home Assistant."""

from pathlib import Path
from typing import Annotated

import typer

from earwise.apps.cli.options import Language
from earwise.core import progress
from earwise.core.errors import needs_extra


def home(
    url: Annotated[str, typer.Argument(metavar="URL", help="Such as http://homeassistant.local:8123.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Your settings in it are kept.")
    ] = Path("home.yaml"),
    language: Language = None,
) -> None:
    """Read a Home Assistant into a home file, with the token in EARWISE_HOME_ASSISTANT_TOKEN."""
    with needs_extra("serve"):
        from earwise.apps.home.follower import Follower
    found = Follower(url, output, language).read_once()
    counts = {key: len(found[key]) for key in ("areas", "floors", "sentence_triggers", "answers")}
    counts = {"devices": sum(map(len, found["devices"].values())), **counts}
    progress.log.info(", ".join(f"{key.replace('_', ' ')}: {n}" for key, n in counts.items()).capitalize())
    if not counts["devices"]:
        progress.log.warning("No entity is exposed to Assist. See Settings > Voice assistants > Expose.")
