"""The options of the commands that serve a page."""

from typing import Annotated

import typer

Host = Annotated[str, typer.Option(help="Any but loopback needs EARWISE_API_KEY.")]
Port = Annotated[int, typer.Option(metavar="N", min=0, max=65_535, help="With 0, any that is free.")]
NoKey = Annotated[bool, typer.Option("--no-key", help="Let other machines in without a key.")]
