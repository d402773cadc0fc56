"""`earwise cache`: the place and size of the cache."""

from typing import Annotated

import typer


def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete all that it holds.")] = False) -> None:
    """Show where Earwise keeps recognisers' graphs, and the speech and encoder output of training."""
    from earwise.core.cache import Cache

    store = Cache()
    if clear:
        store.prune(max_bytes=0)
    print(f"{store.root}: {sum(size for _, size, _ in store.entries()) / 1e6:,.0f} MB")
