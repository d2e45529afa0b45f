"""How the parts of a run give up their state, and take it back."""

from typing import Any, ClassVar

type Snapshot = dict[str, Any]  # of JSON's types and arrays; a tuple comes back as a list


class Saved:
    """`SAVED` lists the attributes that change. Less any underscore, they are the format's keys."""

    SAVED: ClassVar[tuple[str, ...]] = ()

    def snapshot(self) -> Snapshot:
        return {name.lstrip("_"): getattr(self, name) for name in self.SAVED}

    def restore(self, snapshot: Snapshot) -> None:
        for name in self.SAVED:
            setattr(self, name, snapshot[name.lstrip("_")])
