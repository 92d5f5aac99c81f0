"""A peer's whole question: a model embeds the text, and then the peer searches."""

import sys
from functools import partial

import numpy as np

from speed.job import Figures
from speed.notes import FILTERS, with_our_embedder
from speed.peers.trial import Peer
from speed.runner import HARNESS
from speed.timing import warm_jvm

_DEFAULT_THREADS = 0


def trial_from_text(peer: Peer) -> Figures:
    # The peers' environment lacks casegraph, but has all that its embedders import.
    sys.path.append(str(HARNESS.parent / "src"))
    from casegraph.embedding.embedders import DEFAULT_MODEL, load_embedder
    from casegraph.embedding.embedding_models import FLOAT_FILE, load_model, load_tokenizer

    job, looked_up = peer.job, peer.vector_of
    tokenize, float_model = load_tokenizer(), load_model(FLOAT_FILE, _DEFAULT_THREADS)
    ours = load_embedder(DEFAULT_MODEL)

    def by_the_float_model(number: int) -> np.ndarray:
        return float_model(tokenize(job.questions[number]["text"]))

    def by_our_embedder(number: int) -> np.ndarray:
        return ours.embed([job.questions[number]["text"]])[0]

    yield "cases", job.cases
    peer.write()
    warm_jvm(job, [partial(peer.search, bounds) for bounds in FILTERS.values()])
    for name, bounds in FILTERS.items():
        peer.vector_of = looked_up
        yield f"{name}, settings", peer.tune(bounds)
        peer.vector_of = by_the_float_model
        yield name, peer.measured(bounds)
        peer.vector_of = by_our_embedder
        yield with_our_embedder(name), peer.measured(bounds)
