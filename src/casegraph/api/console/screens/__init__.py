"""The console's screens, in the order of their tabs."""

from casegraph.api.console.screens import (
    ask,
    causes,
    facts,
    importing,
    inbox,
    incident,
    labelling,
    quality,
    rules,
    upkeep,
    upkeep_erasure,
    upkeep_tokens,
)

SCREENS = (
    inbox.screen,
    incident.screen,
    ask.screen,
    causes.screen,
    importing.screen,
    labelling.screen,
    rules.screen,
    facts.screen,
    quality.screen,
    upkeep.screen,
    upkeep_erasure.screen,
    upkeep_tokens.screen,
)
