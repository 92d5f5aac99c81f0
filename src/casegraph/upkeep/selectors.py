"""What may choose the episodes to erase, restore or unpin. Nothing blank chooses anything."""

from typing import Annotated

from pydantic import AfterValidator

from casegraph.core.values import Id, Name


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank, and so names nothing")
    return text


ChosenId = Annotated[Id, AfterValidator(_not_blank)]
ChosenName = Annotated[Name, AfterValidator(_not_blank)]
