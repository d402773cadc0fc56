"""Holds the model that a server or a listener uses now."""

import logging
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from earwise.api.loading import Model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Snapshot[M: Model]:
    model: M  # with `lists` applied
    lists: Mapping[str, Any] = field(default_factory=dict)  # the values that were set while it ran, by list


class LiveModel[M: Model]:
    """A change makes a new model and swaps it in, or fails and changes nothing.

    Readers take no lock, and work in progress keeps the model that it began with. Only a commands model
    ever changes.
    """

    def __init__(self, model: M) -> None:
        self._base: Any = model  # without the lists that were set
        self._changing = threading.Lock()
        self.current = Snapshot(model)

    def set_lists(self, lists: Mapping[str, Any]) -> Snapshot[M]:
        with self._changing:
            return self._swap(self._base, {**self.current.lists, **lists}, required=lists)

    def reset_lists(self, names: Collection[str] | None = None) -> Snapshot[M]:
        """Go back to the model's own values, for these lists or else for all."""
        with self._changing:
            lists = self.current.lists
            kept = {} if names is None else {name: lists[name] for name in lists if name not in names}
            return self._swap(self._base, kept)

    def replace(self, base: Any) -> None:
        """The lists that were set carry over. One that `base` lacks waits for an edit that brings it back."""
        with self._changing:
            earlier, snapshot = self._base, self._swap(base, self.current.lists)
        for name in snapshot.lists:
            if name in earlier.lists and name not in base.lists:
                log.warning("No sentence uses the list '%s' now, so the values set for it are idle.", name)

    def _swap(self, base: Any, lists: Mapping[str, Any], required: Collection[str] = ()) -> Snapshot[M]:
        used = {name: values for name, values in lists.items() if name in base.lists or name in required}
        self.current, self._base = Snapshot(base.with_lists(used) if used else base, lists), base
        return self.current
