"""A model from its source files alone, with no training."""

from collections.abc import Sequence
from pathlib import Path

from earwise.commands import build
from earwise.core import settings
from earwise.core.errors import SettingsError, SourceError, choices
from earwise.core.settings import Config
from earwise.engine.description import Description
from earwise.engine.folder import Contents, Folder
from earwise.grammar import combinations
from earwise.grammar.syntaxes import commands_file, other_formats

PRESETS = ("default", "accurate")  # The others change only what training does.


def package(paths: Sequence[Path], preset: str, *configs: Config) -> tuple[Description, Contents]:
    _check_preset(preset)
    if not paths:
        raise SourceError("There is no source to read.")
    for path in paths:
        if not path.exists():
            raise SourceError(f"{path}: there is no such file or folder.")
        if path.suffix.lower() not in other_formats.YAML_SUFFIXES:
            with other_formats.named_on_failure(path):
                raise SourceError(
                    f"{path} is not a commands file. To learn from recordings, use 'earwise train'."
                )
    grammar = commands_file.read(
        list(dict.fromkeys(paths)), settings.resolve(preset, *configs, job="commands").language
    )
    combinations.of_grammar(grammar)  # It refuses a sentence that can fill one slot twice.
    chosen = settings.resolve(preset, {"language": grammar.language}, *configs, job="commands")
    return build.build(grammar, chosen)


def unsaved(paths: Sequence[Path], preset: str = "default", *configs: Config) -> Folder:
    description, contents = package(paths, preset, *configs)
    return Folder.unsaved(paths[0], description, contents)


def _check_preset(preset: str) -> None:
    if preset not in settings.presets():
        raise SettingsError(f"There is no preset '{preset}'. {choices(preset, PRESETS)}")
    if preset not in PRESETS:
        raise SettingsError(
            f"The preset '{preset}' sets how a model is trained, and a build trains nothing. "
            f"Build with {' or '.join(PRESETS)}, or use 'earwise train'."
        )
