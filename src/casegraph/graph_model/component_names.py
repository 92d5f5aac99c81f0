"""Finds the component that an alert or a cause names."""

import re
from collections import defaultdict
from collections.abc import Iterable

from casegraph.graph_model.pod_names import component_of

_WORD = re.compile(r"[^\W_]+")
_ROLE = re.compile(r"(service|svc)$")
"""People say "cart" for "cartservice" and "cart-svc"."""


class Names:
    """Letter case, punctuation and a pod's suffix do not count."""

    def __init__(self, components: Iterable[str]) -> None:
        exact: dict[str, list[str]] = defaultdict(list)
        short: dict[str, list[str]] = defaultdict(list)
        self._most_words = 0
        for component in components:
            words = _words(component)
            key = "".join(words)
            self._most_words = max(self._most_words, len(words) + 1)
            exact[key].append(component)
            short[_ROLE.sub("", key)].append(component)
        self._by_key = {key: found[0] for key, found in (short | exact).items() if len(found) == 1}

    def called(self, name: str) -> str | None:
        """The component of which this is the whole name."""
        return self._by_key.get("".join(_words(component_of(name))))

    def first_in(self, text: str) -> str | None:
        """The first that it names. Of "order" and "order-history", the longer is meant."""
        words = _words(text)
        for start in range(len(words)):
            for end in range(min(start + self._most_words, len(words)), start, -1):
                key = "".join(words[start:end])
                if key in self._by_key and not key.isdigit():
                    return self._by_key[key]
        return None

    def at_fault(self, cause: str, component: str | None) -> str | None:
        """The component that a confirmation gives, or else the one that its cause names."""
        if component:
            return self.called(component) or component_of(component)
        return self.first_in(cause)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())
