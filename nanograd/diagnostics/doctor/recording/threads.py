"""Letting a recorder hear the threads that start while it listens."""

from __future__ import annotations

from functools import partial
from typing import Any

from nanograd.autograd.modes import in_new_threads
from nanograd.autograd.observer import Observer
from nanograd.diagnostics.doctor.recording.skimming import Skimmer

EVENTS = {name for name, member in vars(Observer).items() if callable(member) and name[0] != "_"}
EVENTS -= {"start", "stop"}


class OtherThreads(Observer):
    """Passes their events on, one at a time. Until the first comes, nobody pays for the lock."""

    def __init__(self, skimmer: Skimmer) -> None:
        self.skimmer = skimmer
        for name in EVENTS:
            setattr(self, name, partial(self._hear, name))

    def open(self) -> None:
        if self not in in_new_threads:
            in_new_threads.append(self)

    def close(self) -> None:
        if self in in_new_threads:
            in_new_threads.remove(self)

    def _hear(self, name: str, *args: Any) -> Any:
        if self not in in_new_threads:
            return None
        if self.skimmer.alone:
            self.skimmer.alone = False  # threads keep to no one order, so there is no routine
            for event in EVENTS:  # from now on, the first thread takes its turn too
                setattr(self.skimmer, event, partial(self._in_turn, self.skimmer, event))
            self.skimmer.catch_up()
        return self._in_turn(self.skimmer.recorder, name, *args)

    def _in_turn(self, hearer: Observer, name: str, *args: Any) -> Any:
        with self.skimmer.lock:
            return getattr(type(hearer), name)(hearer, *args)
