"""What a job has to tell its user, gathered by subject so that a large one stays readable."""

from collections import Counter, defaultdict
from collections.abc import Iterator

MOST_LISTED = 30


class Notes:
    def __init__(self) -> None:
        self._items: dict[str, list[str]] = defaultdict(list)
        self._counts: Counter[str] = Counter()
        self.has_problems = False

    def add(self, subject: str, item: str) -> None:
        if item not in (items := self._items[subject]):
            self._counts[subject] += 1
            items += [item] * (len(items) < MOST_LISTED)

    def problem(self, subject: str, item: str) -> None:
        """Something asked for was not done, so the exit status is 1."""
        self.has_problems = True
        self.add(subject, item)

    def __iter__(self) -> Iterator[str]:
        for subject, items in self._items.items():
            more = self._counts[subject] - len(items)
            yield "\n  ".join([f"{subject}:", *items, *[f"and {more:,} more"] * (more > 0)])
