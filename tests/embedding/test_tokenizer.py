import random

from casegraph.embedding import embedding_models


def test_a_long_text_has_the_same_tokens_as_if_it_were_read_whole(monkeypatch):
    draw = random.Random(0)
    pieces = ["pump", "e\u0301", "\u0301", "0x7f3a", "泵", "[SEP]", "x" * 120, "\n", "\0", " ", " "]
    texts = ["", " " * 9000 + "pump", "泵" * 9000]
    for _ in range(60):
        weights = [draw.random() ** 3 for _ in pieces]
        texts.append("".join(draw.choices(pieces, weights, k=draw.randrange(200, 3000))))
    tokenize = embedding_models.load_tokenizer()
    from_starts = [tokenize(text) for text in texts]
    monkeypatch.setattr(embedding_models, "_ENOUGH_CHARACTERS", 10**9)
    assert from_starts == [tokenize(text) for text in texts]
