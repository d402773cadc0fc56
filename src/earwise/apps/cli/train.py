"""The commands that make models, and what goes into them."""

from pathlib import Path
from typing import Annotated

import typer

import earwise
from earwise.apps.cli import display
from earwise.apps.cli.options import AsJson, Config, Device, Language, Slots, Speakers, Threshold, thresholds
from earwise.core import destinations
from earwise.core.errors import needs_extra
from earwise.core.labels import names


def train(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Commands files, tables or folders.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model folder to write.")
    ],
    preset: Annotated[str, typer.Option(metavar="NAME", help="See 'earwise presets'.")] = "default",
    config: Config = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="A Whisper's size, name or folder; conformer; lstm.")
    ] = None,
    language: Language = None,
    slots: Slots = None,
    history: Annotated[
        int | None, typer.Option(metavar="TURNS", help="How many earlier turns a turn sees.")
    ] = None,
    noise: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Your own noise, to train with.")
    ] = None,
    threshold: Threshold = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The same seed gives the same model.")] = None,
    device: Device = None,
) -> None:
    """Train a model."""
    earwise.train(
        sources,
        output,
        preset=preset,
        config=config,
        encoder=encoder,
        language=language,
        slots=names(slots),
        history=history,
        noise=noise,
        seed=seed,
        device=device,
        **thresholds(threshold),
    )


def turns(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Recordings of calls.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="By default, turns.csv in the folder."),
    ] = None,
    speakers: Speakers = None,
    language: Language = None,
    recogniser: Annotated[
        str | None, typer.Option(metavar="NAME", help="A Whisper model's name or folder.")
    ] = None,
    device: Device = None,
) -> None:
    """Draft a turns table to label: times, transcripts and an empty acts column."""
    from earwise.core import settings

    chosen = settings.resolve(
        "default", {"language": language, "device": device, "text": {"recogniser": recogniser}}
    )
    with needs_extra("train"):
        from earwise.conversations.drafting import draft
    raise typer.Exit(bool(draft(folder, output or folder / "turns.csv", names(speakers), chosen)))


def reproduce(
    table: Annotated[
        str, typer.Argument(metavar="TABLE", help="II, III, IV, pdse-default, gold, no-gold or dropframe.")
    ],
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="A corpus, or any source of the table's job.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Where runs are kept.")
    ] = Path("runs"),
    test: Annotated[
        Path | None, typer.Option(metavar="SOURCE", help="By default, the source's test split.")
    ] = None,
    size: Annotated[str, typer.Option(metavar="full|small|tiny", help="Small suits a CPU.")] = "full",
    seeds: Annotated[int, typer.Option(metavar="N", min=1, help="Runs of each row.")] = 3,
    rows: Annotated[str | None, typer.Option(metavar="A,B", help="Only these rows.")] = None,
    config: Config = None,
    language: Language = None,
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Rerun a table of one of the papers. Finished runs are kept, so it goes on where it stopped."""
    destinations.check_folder(output)
    with needs_extra("train"):
        from earwise.apps.papers.reproduce import reproduce
    options = {"language": language, "device": device}
    result = reproduce(
        table, sources, output, config, options, test=test, size=size, seeds=range(seeds), rows=names(rows)
    )
    display.as_json(result.to_dict()) if as_json else display.table(*result.cells(), result.caption())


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
        display.table(["Preset", "For", "What it is"], rows)


def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete all that it holds.")] = False) -> None:
    """Show where training keeps speech and encoder output."""
    with needs_extra("train"):
        from earwise.core.cache import Cache
    store = Cache()
    if clear:
        store.prune(max_bytes=0)
    print(f"{store.root}: {sum(size for _, size, _ in store.entries()) / 1e6:,.0f} MB")
