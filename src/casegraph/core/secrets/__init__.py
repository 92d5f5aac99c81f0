"""Finds secrets, and replaces each with `[secret]`.

- `names`: which names hold secrets, such as `DB_PASS`.
- `values`: which values under such a name are secrets, and which are states or names.
- `forms`: the table of ways in which text carries a secret. Start there.
- `matching`, `regions` and `judges`: how a form is searched for, where, and what decides.
- `readings`: undoing what hides a form, such as percent-encoding or a list of arguments.
- `text` and `fields`: scrubbing a text, and scrubbing a caller's fields.
"""

from casegraph.core.secrets.fields import scrub_fields, scrub_named
from casegraph.core.secrets.names import is_secret_name
from casegraph.core.secrets.text import scrub, scrub_cause
from casegraph.core.secrets.values import MASK

__all__ = ["MASK", "is_secret_name", "scrub", "scrub_cause", "scrub_fields", "scrub_named"]
