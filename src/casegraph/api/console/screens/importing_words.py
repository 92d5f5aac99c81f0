"""The importer's messages name command-line options. Here they name the screen's controls."""

import re

from casegraph.api.console.screens.importing_form import SETTINGS
from casegraph.case_files.options import flag
from casegraph.case_files.roles import OPTION_OF

SWITCHES = {
    "update": "Let rows change the stored episodes with their ids",
    "event_log": "Rows that share an id are changes to one ticket",
}
"""The label of each box to tick, by its option."""

_LABELS = {
    **{each.flag: f"“{each.label}”" for each in SETTINGS},
    **{flag(name): f"“{label}”" for name, label in SWITCHES.items()},
    **{flag(option): f"the role “{role}”" for role, option in OPTION_OF.items()},
    "--skip-bad": "“Import only the good rows”",
}
_PHRASES = {
    **{
        f"{each.flag} {value}": f"“{each.label}: {value}”"
        for each in SETTINGS
        for value in each.usual
    },
    **_LABELS,
    "`casegraph import --dry-run`": "the preview",
    "Pass ": "Use ",
    "pass it to ": "give it ",
    "pass ": "use ",
}
_LONGEST_FIRST = sorted(_PHRASES, key=len, reverse=True)
_PIECE = re.compile(
    # What a message quotes is the user's own text. It is matched only to be passed over.
    r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
    r"|\b(?:[Pp]ass |pass it to )(?=(?:the right )?--)"
    r"|(?<![\w-])(?:"
    + "|".join(re.escape(phrase) for phrase in _LONGEST_FIRST if "--" in phrase)
    + r")(?![\w-])"
)


def in_screens_words(message: str) -> str:
    return _PIECE.sub(lambda found: _PHRASES.get(found[0], found[0]), message)
