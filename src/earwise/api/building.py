"""A model from its source files alone, with no training."""

from collections.abc import Sequence
from pathlib import Path

from earwise.commands import build
from earwise.conversations import build as build_conversations
from earwise.core import settings
from earwise.core.errors import SettingsError, SourceError, choices
from earwise.core.settings import Config
from earwise.data.sources import acts_file
from earwise.engine.description import Description
from earwise.engine.folder import Contents, Folder
from earwise.grammar import combinations
from earwise.grammar.syntaxes import commands_file, other_formats

PRESETS = ("default", "accurate", "small")  # The others change only what training does.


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
                    f"{path} is not a commands or acts file. To learn from recordings, use 'earwise train'."
                )
    paths = list(dict.fromkeys(paths))
    acts_files = [path for path in paths if acts_file.is_acts_file(path)]
    if not acts_files:
        return _of_commands(paths, preset, configs)
    if others := [path for path in paths if path not in acts_files]:
        raise SourceError(
            f"{acts_files[0]} holds conversations and {others[0]} commands. A model does one job."
        )
    return _of_calls(paths, preset, configs)


def _of_calls(paths: list[Path], preset: str, configs: Sequence[Config]) -> tuple[Description, Contents]:
    file = acts_file.read(paths, settings.resolve(preset, *configs, job="conversations").language)
    defaults = settings.overlay(build_conversations.DEFAULTS, {"language": file.language})
    return build_conversations.build(file, settings.resolve(preset, defaults, *configs, job="conversations"))


def _of_commands(paths: list[Path], preset: str, configs: Sequence[Config]) -> tuple[Description, Contents]:
    grammar = commands_file.read(paths, settings.resolve(preset, *configs, job="commands").language)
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
            f"Build with {', '.join(PRESETS[:-1])} or {PRESETS[-1]}, or use 'earwise train'."
        )
