"""The lowest score at which an intent or an act is accepted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from earwise.core.errors import SettingsError, choices
from earwise.core.labels import fold


@dataclass(frozen=True)
class Thresholds:
    labels: Sequence[str]
    default: float
    by_label: Mapping[str, float]  # set by the user
    tuned: Mapping[str, float] = field(default_factory=dict)  # fitted in training; they override `default`

    def changed(self, threshold: float | None, by_label: Mapping[str, float] | None) -> Thresholds:
        """A new `threshold` holds for every label that the user has not given one of its own."""
        if threshold is None and not by_label:
            return self
        known = {fold(label): label for label in self.labels}
        for name, value in [(None, threshold), *(by_label or {}).items()]:
            if value is not None and not 0 <= value <= 1:
                raise SettingsError(f"A threshold is between 0 and 1, not {value}.")
            if name is not None and fold(name) not in known:
                hint = choices(name, self.labels)
                raise SettingsError(f"A threshold is given for '{name}', which the model lacks. {hint}")
        given = {known[fold(name)]: value for name, value in (by_label or {}).items()}
        changed = replace(self, by_label={**self.by_label, **given})
        return changed if threshold is None else replace(changed, default=threshold, tuned={})

    def of(self, label: str) -> float:
        return self.by_label.get(label, self.tuned.get(label, self.default))
