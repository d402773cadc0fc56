"""The options in a URL's query. One that would have no effect is refused."""

import copy
from collections.abc import Collection
from typing import Annotated

from fastapi import Query
from starlette.requests import HTTPConnection

from earwise.api.loading import Model
from earwise.core.errors import SettingsError, choices

Threshold = Annotated[float | None, Query(ge=0, le=1)]


def check(connection: HTTPConnection, known: Collection[str]) -> None:
    for name in connection.query_params:
        if name not in known:
            hint = choices(name, known) if known else "This route takes none."
            raise SettingsError(f"The query has the unknown option '{name}'. {hint}")
        if len(connection.query_params.getlist(name)) > 1:
            raise SettingsError(f"The query has the option '{name}' more than once. Give it once.")


async def check_route(connection: HTTPConnection) -> None:
    """A dependency: a route's options are the parameters of its function. A socket checks for itself."""
    if connection.scope["type"] == "http":
        check(connection, [field.alias for field in connection.scope["route"].dependant.query_params])


def with_threshold[M: Model](model: M, threshold: float | None) -> M:
    """A copy that shares the model's graphs, so that one client's threshold reaches no other."""
    copied = copy.copy(model)
    copied.thresholds = model.thresholds.changed(threshold, None)
    return copied
