"""The routes for labelling a history."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Query

from casegraph.api.http.bodies import Form
from casegraph.api.http.routing import Routes, Who
from casegraph.core.validation import Model
from casegraph.facade.labelling import Confirming, ToConfirm

route = Routes("episodes")


class ConfirmTogether(Confirming, Form):
    """The episodes, and the cause that they all had."""


class Confirmed(Model):
    confirmed: int


@route("GET", "/to-confirm", "curator")
def to_confirm(
    who: Who,
    skip: Annotated[list[str], Query(default_factory=list)],
    scene: str | None = None,
    limit: int = 10,
) -> Sequence[ToConfirm]:
    """The open episodes whose causes would teach most, with their look-alikes."""
    return who.memory.to_confirm(scene, limit=limit, skip=skip)


@route("POST", "/confirm", "curator")
def confirm_together(who: Who, body: ConfirmTogether) -> Confirmed:
    """Confirm one cause for several open episodes."""
    return Confirmed(confirmed=who.memory.confirm(body.ids, body.cause))
