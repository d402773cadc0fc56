"""The command line. Results go to standard output, and everything else to standard error."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import earwise
from earwise import display, progress
from earwise.audio.decoding import files_in
from earwise.errors import AudioError, EarwiseError, SettingsError, needs_extra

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
Threshold = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[INTENT=]P",
        help="The confidence, from 0 to 1, under which a clip is not understood. Repeat it for single intents.",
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
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="A YAML file of settings.")] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="A Whisper model's name or folder.")
    ] = None,
    language: Annotated[str | None, typer.Option(metavar="CODE", help="Such as en, de or ar.")] = None,
    slots: Slots = None,
    noise: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Your own noise, to train with.")
    ] = None,
    threshold: Threshold = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The same seed gives the same model.")] = None,
    device: Annotated[str | None, typer.Option(metavar="auto|cpu|cuda", help="Where to train.")] = None,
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
        noise=noise,
        seed=seed,
        device=device,
        **_thresholds(threshold),
    )


@app.command()
def predict(
    model: Model,
    audio: Annotated[list[str], typer.Argument(metavar="AUDIO...", help="Audio files, or folders of them.")],
    as_json: AsJson = False,
    threshold: Threshold = None,
    threads: Threads = 1,
) -> None:
    """Say what each recording means."""
    loaded, failed = earwise.load(model, threads, **_thresholds(threshold)), False
    for given in audio:
        for path in map(str, files_in(Path(given)) or [given]):
            try:
                result = loaded.predict(path)
            except AudioError as error:
                failed = True
                _complain(error)
                if as_json:
                    _print_json({"path": path, "error": str(error)})
            else:
                _print_json(result.to_dict()) if as_json else print(display.command(result), flush=True)
    raise typer.Exit(failed)


@app.command()
def evaluate(
    model: Model,
    source: Annotated[
        Path, typer.Argument(metavar="SOURCE", help="Labelled audio, or a commands file to speak.")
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
    _print_json(scores.to_dict()) if as_json else display.command_scores(scores)
    raise typer.Exit(bool(scores.unreadable))


@app.command()
def presets(
    name: Annotated[str | None, typer.Argument(help="Print all of this preset's settings, as YAML.")] = None,
) -> None:
    """List the presets."""
    import yaml

    from earwise import settings

    if name:
        print(yaml.safe_dump(settings.resolve(name, None).model_dump(mode="json"), sort_keys=False), end="")
    else:
        display.table(
            ["Preset", "What it is"], [[key, value["summary"]] for key, value in settings.presets().items()]
        )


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
    try:
        app()
    except EarwiseError as error:
        _complain(error)
        sys.exit(1)


def _complain(error: EarwiseError) -> None:
    progress.console.print(display.printable(f"Error: {error}"), style="red")


def _print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result), flush=True)


def _names(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",") if name.strip()]


def _thresholds(options: list[str] | None) -> dict[str, Any]:
    given = {}
    for option in options or []:
        intent, _, number = option.rpartition("=")
        try:
            given[intent] = float(number)
        except ValueError:
            raise SettingsError(
                f"--threshold {option}: expected a number such as 0.7, or INTENT=0.7."
            ) from None
    return {"threshold": given.pop("", None), "intent_thresholds": given}
