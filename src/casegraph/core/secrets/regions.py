"""The parts of a text in which every value is suspect, whatever its name."""

from collections.abc import Iterator

from casegraph.core.secrets.matching import Span, compiled

_COOKIES = (
    r"""(?:\bcookie\\?["']?[ \t]?[:=]|--cookie|\bcurl\b[^\n|]{0,200}? -b)[ \t]*+\\?["']?"""
    r"""(?P<cookies>(?:[\w.%-]{1,80}+=(?:"[\w%+/=.:-]++"|[^\s;"'\\])*+(?:; ?)?)++)"""
)
_KIND_SECRET = r"""\bkind"?: ?"?(?-i:Secret)\b"""
_SECRET_DATA = (
    r"^(?P<indent> {0,20})(?:data|stringData):[ \t\r]*+(?:\n(?P=indent) [^\n]*+)++"
    r'|"(?:data|stringData)": ?\{[^{}]*+'
)


def cookie_headers(text: str) -> Iterator[Span]:
    for header in compiled(_COOKIES).finditer(text):
        yield header.span("cookies")


def kubernetes_secret_data(text: str) -> Iterator[Span]:
    """A ConfigMap has `data` too, so each document of a manifest is judged by its own `kind`."""
    start = 0
    for document in text.split("\n---"):
        if compiled(_KIND_SECRET).search(document):
            for data in compiled(_SECRET_DATA).finditer(document):
                yield start + data.start(), start + data.end()
        start += len(document) + len("\n---")
