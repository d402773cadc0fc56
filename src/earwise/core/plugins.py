"""A researcher's own code, named in the settings of a training run. Loading a model never runs any."""

import pkgutil
import re
from collections.abc import Callable
from typing import Any

from earwise.core.errors import SettingsError


def is_function(name: str) -> bool:
    return bool(re.fullmatch(r"[\w.]{2,}:\w+", name))


def function(name: str) -> Callable[..., Any] | None:
    """What `package.module:function` names, or None for a name of another form."""
    if not is_function(name):
        return None
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise SettingsError(f"'{name}' cannot be imported ({error}). Is its folder on PYTHONPATH?") from None
