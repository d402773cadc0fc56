"""Training without the export, which takes longer than a brief training itself."""

from earwise.commands import train
from earwise.core import settings
from earwise.data import sources
from earwise.engine.training import run


def learned_network(paths, *configs, preset="default"):
    """The network of a commands model."""
    chosen = settings.resolve(preset, *configs, {"language": "en"})
    with run.started(chosen) as accelerator:
        return train.learn(sources.read(paths), chosen, accelerator).network
