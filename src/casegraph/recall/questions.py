"""What a caller may ask, and its limits."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import Field

from casegraph.core.validation import Model
from casegraph.core.values import GivenConditions, GivenTime, Id, Name, Text
from casegraph.index.query import Filter
from casegraph.recall.filters import parse_where

MAX_K = 10_000


class Question(Model):
    text: Text = ""
    scene: Name | None = None
    conditions: GivenConditions = Field(default_factory=dict)
    where: Any = None
    k: Annotated[int, Field(ge=1, le=MAX_K)] = 5
    since: GivenTime | None = None
    until: GivenTime | None = None
    agent: Name | None = None
    decision_type: Name | None = None
    half_life: Annotated[timedelta, Field(gt=timedelta(0))] | None = None
    confirmed: bool = False
    exclude: Id | None = None

    def filter(self) -> Filter:
        return Filter(
            clauses=parse_where(self.where),
            since=self.since,
            until=self.until,
            agent=self.agent,
            decision_type=self.decision_type,
            confirmed=self.confirmed,
            exclude=self.exclude,
        )
