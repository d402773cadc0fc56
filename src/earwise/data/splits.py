"""Choosing what to validate on."""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set

from earwise.core.seeding import stable_hash

MOST_HELD_OUT = 0.5


def hold_out(groups: Sequence[str], labels: Sequence[Set[object]], share: float, seed: int) -> list[bool]:
    """Hold out whole groups, about `share` of the items, but never the last examples of a label."""
    members = defaultdict(list)
    for index, group in enumerate(groups):
        members[group].append(index)
    left = Counter(label for item in labels for label in item)
    chosen, count = set(), 0
    for group in sorted(members, key=lambda group: stable_hash(seed, group)):
        if count >= share * len(groups):
            break
        group_counts = Counter(label for index in members[group] for label in labels[index])
        fits = count + len(members[group]) <= MOST_HELD_OUT * len(groups)
        if fits and all(left[label] > number for label, number in group_counts.items()):
            left -= group_counts
            chosen.add(group)
            count += len(members[group])
    return [group in chosen for group in groups]
