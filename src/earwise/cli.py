"""The command line. Results go to standard output, and everything else to standard error."""

import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

import earwise
from earwise import batch, display, progress
from earwise.errors import EarwiseError, SettingsError, needs_extra

app = typer.Typer(
    help="Turn speech straight into meaning, offline.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Threads = Annotated[int, typer.Option(help="Cores to use for each clip.")]
Slots = Annotated[str | None, typer.Option(metavar="A,B", help="The columns of a table that are slots.")]
Speakers = Annotated[
    str | None, typer.Option(metavar="A,B", help="Who is on each channel of a call, or in each of its files.")
]
Language = Annotated[str | None, typer.Option(metavar="CODE", help="Such as en, de or ar.")]
Device = Annotated[str | None, typer.Option(metavar="auto|cpu|cuda", help="Where to compute.")]
Config = Annotated[Path | None, typer.Option(metavar="FILE", help="A YAML file of settings.")]
Threshold = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[NAME=]P",
        help="The score, from 0 to 1, from which a command or act counts. NAME is one intent or act.",
    ),
]


@app.command()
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
        slots=_names(slots),
        history=history,
        noise=noise,
        seed=seed,
        device=device,
        **_thresholds(threshold),
    )


@app.command()
def predict(
    model: Model,
    audio: Annotated[
        list[str],
        typer.Argument(
            metavar="AUDIO...", help="Audio files or folders of them; for calls, also turns tables."
        ),
    ],
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    speakers: Speakers = None,
    together: Annotated[
        bool, typer.Option("--together", help="The files are the speakers of one call.")
    ] = False,
    threshold: Threshold = None,
    threads: Threads = 1,
) -> None:
    """Say what each command means, or what each turn of a call does."""
    if as_json and as_csv:
        raise SettingsError("Choose one of --json and --csv.")
    loaded, failures = earwise.load(model, threads, **_thresholds(threshold)), []

    def outcomes() -> Iterator[batch.Outcome]:
        for outcome in batch.predict(loaded, audio, _names(speakers), together):
            if outcome.error:
                failures.append(outcome.path)
                _complain(outcome.error)
            yield outcome

    if as_csv:
        display.as_csv(outcomes(), loaded)
    else:
        (display.json_lines if as_json else display.as_text)(outcomes())
    raise typer.Exit(bool(failures))


@app.command()
def evaluate(
    model: Model,
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="Labelled audio or calls, or a commands file to speak.")
    ],
    as_json: AsJson = False,
    split: Annotated[
        str | None, typer.Option(metavar="train|valid|test|all", help="By default, test if there is one.")
    ] = None,
    slots: Slots = None,
    threshold: Threshold = None,
    threads: Threads = 1,
) -> None:
    """Score a model."""
    loaded = earwise.load(model, threads, **_thresholds(threshold))
    scores = earwise.evaluate(loaded, source, split=split, slots=_names(slots))
    display.as_json(scores.to_dict()) if as_json else display.scores(scores)
    raise typer.Exit(bool(scores.unreadable))


@app.command()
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
    from earwise import settings

    chosen = settings.resolve(
        "default", {"language": language, "device": device, "text": {"recogniser": recogniser}}
    )
    with needs_extra("train"):
        from earwise.drafting import draft
    raise typer.Exit(bool(draft(folder, output or folder / "turns.csv", _names(speakers), chosen)))


@app.command()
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
    with needs_extra("train"):
        from earwise.papers.reproduce import reproduce
    options = {"language": language, "device": device}
    result = reproduce(
        table, sources, output, config, options, test=test, size=size, seeds=range(seeds), rows=_names(rows)
    )
    display.as_json(result.to_dict()) if as_json else display.table(*result.cells(), result.caption())


@app.command()
def presets(
    name: Annotated[str | None, typer.Argument(help="Print all of this preset's settings, as YAML.")] = None,
    conversations: Annotated[bool, typer.Option("--conversations", help="Those for conversations.")] = False,
) -> None:
    """List the presets."""
    import yaml

    from earwise import settings

    if name:
        job = settings.jobs_of(name)[-1] if conversations else None
        values = settings.resolve(name, job=job).model_dump(mode="json")
        print(yaml.safe_dump(values, sort_keys=False), end="")
    else:
        rows = [
            [key, " and ".join(settings.jobs_of(key)), own["summary"]]
            for key, own in settings.presets().items()
        ]
        display.table(["Preset", "For", "What it is"], rows)


@app.command()
def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete all that it holds.")] = False) -> None:
    """Show where training keeps speech and encoder output."""
    with needs_extra("train"):
        from earwise.cache import Cache
    store = Cache()
    if clear:
        store.prune(max_bytes=0, spare_seconds=0)
    print(f"{store.root}: {sum(size for _, size, _ in store.entries()) / 1e6:,.0f} MB")


def main() -> None:
    progress.show_messages()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except EarwiseError as error:
        _complain(error)
        sys.exit(1)


def _complain(error: object) -> None:
    progress.console.print(display.printable(f"Error: {error}"), style="red")


def _names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def _thresholds(options: list[str] | None) -> dict[str, Any]:
    given = {}
    for option in options or []:
        name, _, number = option.rpartition("=")
        try:
            given[name] = float(number)
        except ValueError:
            raise SettingsError(
                f"--threshold {option}: expected a number such as 0.7, or NAME=0.7."
            ) from None
    return {"threshold": given.pop("", None), "thresholds": given}
