"""`earwise search`: the calls of an archive that match, printed or on a page."""

from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from earwise.apps.cli import printing
from earwise.apps.cli.options import AsJson
from earwise.apps.cli.page_options import Host, NoKey, Port
from earwise.core.errors import needs_extra
from earwise.core.progress import log

if TYPE_CHECKING:
    from earwise.apps.search.archive import Search
    from earwise.apps.search.reading import ArchivedCall, ArchivedTurn


def search(
    results: Annotated[
        Path,
        typer.Argument(
            metavar="RESULTS", help="What 'earwise predict -o' wrote for calls, or a turns table."
        ),
    ],
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[WORDS]...", help="All in one turn. Quote a phrase, and end a word's start with *."
        ),
    ] = None,
    act: Annotated[str, typer.Option(metavar="NAME", help="The turn has this act.")] = "",
    speaker: Annotated[str, typer.Option(metavar="NAME", help="The turn is this speaker's.")] = "",
    reason: Annotated[str, typer.Option(metavar="NAME|none", help="The call has this reason.")] = "",
    failed: Annotated[str, typer.Option(metavar="CHECK|any", help="The call fails this check.")] = "",
    as_json: AsJson = False,
    audio: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="For the page: where the recordings' paths start.")
    ] = None,
    host: Host = "127.0.0.1",
    port: Port = 8_002,
    no_key: NoKey = False,
) -> None:
    """Print the calls that match. With nothing to match, serve a page to search and hear them on."""
    from earwise.apps.search.archive import Archive, Query, Search  # It is slow to import.

    # The shell has taken the quotes off a phrase.
    terms = (f'"{term}"' if " " in term and '"' not in term else term for term in words or [])
    query = Query(" ".join(terms), act, speaker, reason, failed)
    if query != Query() or words or as_json:
        _print_matches(Search(Archive(results), query), as_json)
        return
    with needs_extra("serve"):
        from earwise.apps.search import routes
        from earwise.apps.server import hosting
    with closing(hosting.Host(host, port, no_key)) as server:
        server.serve("search.html", routes.routes(Archive(results, audio)), f"Searching {results}")


def _print_matches(found: Search, as_json: bool) -> None:
    archive, numbers = found.archive, found.calls()
    for number in numbers:
        call = archive.calls[number]
        (_as_json if as_json else _as_text)(call, [call.turns[index] for index in found.hits(number)])
    log.info("%d of %d calls match.", len(numbers), len(archive.calls))


def _as_json(call: ArchivedCall, hits: list[ArchivedTurn]) -> None:
    about = {"conversation": call.name, "reason": call.reason, "checks": call.checks}
    printing.as_json(about | {"hits": [asdict(turn) | {"path": turn.path or call.path} for turn in hits]})


def _as_text(call: ArchivedCall, hits: list[ArchivedTurn]) -> None:
    failures = [f"failed: {name}" for name, is_passed in call.checks.items() if not is_passed]
    print(printing.printable("; ".join(filter(None, [call.name, call.reason, *failures]))))
    for turn in hits:
        acts = f"[{', '.join(turn.acts)}]" if turn.acts else ""
        parts = printing.clock(turn.start), turn.speaker, acts, turn.text
        print(printing.printable("  " + "  ".join(filter(None, parts))))
