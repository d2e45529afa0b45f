"""The learner's metrics, from one row to the next."""

from softac.core.saving import Saved

type Figures = dict[str, float]


class Tally(Saved):
    """The newest chunk's figures are kept apart, so that a row can leave them for the next."""

    SAVED = ("levels", "_sums", "_counts", "_newest")

    def __init__(self, levels: Figures) -> None:
        self.levels = levels  # figures that are not averaged
        self._sums: Figures = {}
        self._counts: dict[str, int] = {}
        self._newest: tuple[Figures, dict[str, int], Figures] | None = None

    def add(self, sums: Figures, counts: dict[str, int], levels: Figures) -> None:
        self._fold()
        self._newest = sums, counts, levels

    def take(self, *, with_newest: bool) -> Figures:
        """The levels, and each metric's mean since the last call."""
        if with_newest:
            self._fold()
        means = {name: self._sums[name] / count for name, count in self._counts.items() if count}
        self._sums, self._counts = {}, {}
        return means | self.levels

    def _fold(self) -> None:
        if self._newest:
            (sums, counts, self.levels), self._newest = self._newest, None
            for name, value in sums.items():
                self._sums[name] = self._sums.get(name, 0.0) + value
                self._counts[name] = self._counts.get(name, 0) + counts[name]
