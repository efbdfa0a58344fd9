"""Fault events, such as killing a broker during a trial, and the choice of brokers they act on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from kafkabench.study.model import Model, Problem
from kafkabench.study.values import AnyCase, parse_seconds, seconds_text

Loss = Literal["freeze", "kill", "stop"]
Action = Literal[Loss, "start", "rolling_restart"]
LOSSES: tuple[Loss, ...] = get_args(Loss)
_ACTIONS: tuple[Action, ...] = get_args(Action)
EventTarget = Annotated[Literal["broker", "controller", "zone"], AnyCase]


def _all_brokers(value: Any) -> Any:
    return True if str(value).lower() in ("broker", "brokers", "all", "cluster") else value


class Event(Model):
    """One action, at a time after the load starts. An action at 0s comes before the load."""

    at: Annotated[float, BeforeValidator(parse_seconds), PlainSerializer(seconds_text), Field(ge=0)]
    freeze: EventTarget | None = None
    kill: EventTarget | None = None
    stop: EventTarget | None = None
    start: EventTarget | None = None
    rolling_restart: Annotated[bool, BeforeValidator(_all_brokers)] | None = None

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if sum(bool(getattr(self, action)) for action in _ACTIONS) != 1:
            raise Problem("an event needs one of freeze, kill, stop, start and rolling_restart")
        return self

    @property
    def action(self) -> Action:
        return next(action for action in _ACTIONS if getattr(self, action))

    @property
    def loss(self) -> Loss | None:
        return next((loss for loss in LOSSES if getattr(self, loss)), None)

    @property
    def whom(self) -> str:
        return self.freeze or self.kill or self.stop or self.start or "brokers"

    def __str__(self) -> str:
        return f"{self.action} {self.whom} at {seconds_text(self.at)}"


@dataclass(frozen=True)
class Broker:
    name: str
    rack: str | None
    votes: bool  # whether it is a voter in the controller quorum
    is_active: bool = False  # whether it is the active controller


class Roster:
    """Tracks which brokers are down during a trial, and refuses to lose the controller quorum."""

    def __init__(self) -> None:
        self.losses: list[list[str]] = []  # the groups of brokers that have not been restarted

    @property
    def down(self) -> set[str]:
        return {name for names in self.losses for name in names}

    def _can_spare(self, group: Sequence[Broker], brokers: Sequence[Broker]) -> bool:
        left = [each for each in brokers if each.name not in self.down and each not in group]
        voters = sum(each.votes for each in brokers)
        return bool(left) and (not voters or 2 * sum(each.votes for each in left) > voters)

    def _groups(self, whom: str, brokers: Sequence[Broker]) -> Iterator[list[Broker]]:
        """Yield the groups of brokers that `whom` may mean, with the active controller's last."""
        up = [each for each in brokers if each.name not in self.down]
        if whom == "zone":
            if not all(each.rack for each in brokers):
                raise Problem("losing a zone needs zones, or racks: 2 or more")
            by_rack = sorted(up, key=lambda each: each.rack or "")
            groups = [list(its) for _, its in groupby(by_rack, lambda each: each.rack)]
        else:
            groups = [[each] for each in up if whom == "broker" or each.is_active]
        if whom == "controller" and not groups:
            raise Problem("the active controller is not one of the brokers")
        yield from sorted(groups, key=lambda group: any(each.is_active for each in group))

    def take(self, event: Event, brokers: Sequence[Broker]) -> list[str]:
        """Apply an event and return the brokers that it acts on, or raise a Problem."""
        if event.start:
            if not self.losses:
                raise Problem(f'"{event}" has nothing to start: no broker is down')
            return self.losses.pop(0)
        if event.rolling_restart:
            if self.losses:
                raise Problem("a rolling restart needs every broker up")
            if all(self._can_spare([each], brokers) for each in brokers):
                return [each.name for each in sorted(brokers, key=lambda each: each.is_active)]
        else:
            for group in self._groups(event.whom, brokers):
                if self._can_spare(group, brokers):
                    self.losses.append([each.name for each in group])
                    return self.losses[-1]
        raise Problem(
            f"{event} would lose the controllers' quorum, or the last broker. "
            "Use three brokers or more, or separate controllers"
        )
