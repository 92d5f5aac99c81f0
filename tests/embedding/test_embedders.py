import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import casegraph
from casegraph.embedding.embedders import DEFAULT_MODEL, FLOAT_MODEL, EmbedFunction, load_embedder
from casegraph.embedding.second_core import SAMPLES
from casegraph.errors import EmbedderError, InvalidInputError

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TEXTS = [
    "Pump pressure is low",
    "",
    "冷却泵压力低",
    "Café \x00 🔥",
    "valve " * 200 + "bearing noise " * 200,
]
FAULTS = [
    "The cooling pump has low pressure",
    "The laptop screen is cracked",
    "The database ran out of disk space",
]
TRANSLATED = [
    "冷却泵压力过低",
    "Der Bildschirm des Laptops ist gesprungen",
    "La base de datos se quedó sin espacio",
]


def run_python(code: str, **env: str) -> str:
    """The stdout of a new interpreter, in which `load_embedder` is imported."""
    script = f"import os, sys\nfrom casegraph.embedding.embedders import load_embedder\n{code}"
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def error_of(choice: str, setup: str = "", **env: str) -> str:
    attempt = (
        f"try: load_embedder({choice!r}).embed(['a'])\n"
        "except Exception as e: print(type(e).__name__, e)"
    )
    return run_python(f"{setup}\n{attempt}", **env)


@pytest.fixture
def torch_extra() -> None:
    if find_spec("sentence_transformers") is None:
        reason = "Needs the sentence-transformers extra: pip install '.[sentence-transformers]'"
        if os.environ.get("CI"):
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)


def test_names_say_whether_they_identify_the_vectors() -> None:
    def versioned(texts: list[str]) -> list[list[float]]:
        return [[1.0] for _ in texts]

    versioned.fingerprint = "mine-v2"
    spellings = [DEFAULT_MODEL, "Xenova/all-MiniLM-L6-v2", "sentence-transformers/all-minilm-l6-v2"]
    embedders = [
        load_embedder(choice)
        for choice in [*spellings, "None", MULTILINGUAL, versioned, lambda texts: []]
    ]
    assert [(each.name, each.pinned, each.latin_only) for each in embedders] == [
        (DEFAULT_MODEL, True, True),
        *[(FLOAT_MODEL, True, True)] * 2,
        ("none", True, False),
        (MULTILINGUAL, False, False),
        ("mine-v2", True, False),
        ("function", False, False),
    ]


@pytest.mark.parametrize("choice", ["", " ", 3])
def test_a_choice_that_is_no_embedder_is_refused(choice: str) -> None:
    with pytest.raises(InvalidInputError, match="a function or 'none'"):
        load_embedder(choice)


def test_choosing_a_model_loads_nothing() -> None:
    heavy = {"onnxruntime", "tokenizers", "huggingface_hub", "sentence_transformers"}
    code = (
        f"load_embedder({DEFAULT_MODEL!r}).embed([]); load_embedder('a/b')\n"
        f"print({heavy} & set(sys.modules))"
    )
    assert run_python(code) == "set()\n"


def test_none_gives_vectors_of_no_width() -> None:
    assert load_embedder("none").embed(["a", "b"]).shape == (2, 0)


def test_a_function_sees_each_text_once_and_its_rows_become_unit_or_stay_zero() -> None:
    table = {"a": [3, 4], "zero": [0, 0], "huge": [3e300, -4e300]}
    calls = []

    def function(texts: list[str]) -> list[list[float]]:
        calls.append(texts)
        return [table[text] for text in texts]

    vectors = load_embedder(function).embed(["a", "zero", "a", "huge"])
    assert calls == [["a", "zero", "huge"]]
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, [[0.6, 0.8], [0, 0], [0.6, 0.8], [0.6, -0.8]], rtol=1e-6)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: [1.0, 2.0], r"shape \(2,\)"),
        (lambda texts: [[1.0]], r"shape \(1, 1\)"),
        (lambda texts: [[], []], r"shape \(2, 0\)"),
        (lambda texts: None, r"shape \(\)"),
        (lambda texts: [[1.0], [1.0, 2.0]], "no such array"),
        (lambda texts: [[1.0], [np.nan]], "NaN"),
        (lambda texts: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_bad_function_is_an_embedder_error(function: EmbedFunction, message: str) -> None:
    with pytest.raises(EmbedderError, match=message):
        load_embedder(function).embed(["a", "b"])


def test_the_default_matches_by_meaning() -> None:
    vectors = load_embedder(DEFAULT_MODEL).embed([*FAULTS, "Broken display on my notebook"])
    assert vectors.shape == (4, 384)
    assert (vectors[:3] @ vectors[3]).argmax() == 1


def test_the_default_reads_256_tokens() -> None:
    def differs_after(words: int) -> bool:
        first, second = load_embedder(DEFAULT_MODEL).embed(
            ["pump " * words + end for end in ("fire", "water")]
        )
        return not np.array_equal(first, second)

    assert differs_after(253)
    assert not differs_after(254)  # two more tokens mark the start and the end


def test_a_vector_is_the_same_in_any_batch_and_thread() -> None:
    embedder = load_embedder(DEFAULT_MODEL)
    with ThreadPoolExecutor(4) as pool:
        alone = np.vstack(list(pool.map(lambda text: embedder.embed([text]), TEXTS)))
    assert np.array_equal(embedder.embed(TEXTS), alone)
    assert np.array_equal(embedder.embed(TEXTS[::-1] + FAULTS)[: len(TEXTS)], alone[::-1])


def test_a_warm_start_is_silent_opens_no_connection_and_gives_the_same_vector() -> None:
    expected = load_embedder(DEFAULT_MODEL).embed(["pump"]).tobytes().hex()
    code = (
        "sys.addaudithook(lambda event, _: "
        "event in {'socket.connect', 'socket.getaddrinfo'} and print(event))\n"
        f"print(load_embedder({DEFAULT_MODEL!r}).embed(['pump']).tobytes().hex())"
    )
    assert run_python(code) == f"{expected}\n"


def test_a_forked_process_embeds_and_exits():
    code = (
        f"embed = load_embedder({DEFAULT_MODEL!r}).embed\n"
        f"before = [embed(['pump']) for _ in range({SAMPLES + 1})][-1]\n"
        "child = os.fork()\n"
        # One write each, or the two processes' lines may run together.
        "os.write(1, b'%d ' % int((embed(['pump']) == before).all()))\n"
        "if child: print(os.waitpid(child, 0)[1])"
    )
    assert run_python(code).split() == ["1", "1", "0"]


def test_a_model_that_cannot_be_downloaded_names_the_choices(tmp_path: Path) -> None:
    message = error_of(
        DEFAULT_MODEL, HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path)
    )
    assert message.startswith("EmbedderError")
    for choice in ("network", "HF_HOME", "local folder", "function", "CASEGRAPH_EMBEDDER=none"):
        assert choice in message


def test_another_model_without_the_extra_names_it() -> None:
    message = error_of(MULTILINGUAL, setup="sys.modules['sentence_transformers'] = None")
    assert message.startswith("MissingExtraError")
    assert "[sentence-transformers]" in message


@pytest.mark.torch
@pytest.mark.usefixtures("torch_extra")
class TestSentenceTransformers:
    def test_the_float_model_gives_the_same_vectors_as_the_original_in_a_folder(
        self, tmp_path: Path
    ) -> None:
        ours = load_embedder(FLOAT_MODEL).embed(TEXTS)
        from sentence_transformers import SentenceTransformer

        SentenceTransformer(f"sentence-transformers/{FLOAT_MODEL}").save(str(tmp_path))
        np.testing.assert_allclose(ours, load_embedder(str(tmp_path)).embed(TEXTS), atol=1e-5)

    def test_a_multilingual_model_matches_across_languages_in_any_batch(self) -> None:
        embedder = load_embedder(MULTILINGUAL)
        faults = embedder.embed(FAULTS)
        assert (embedder.embed(TRANSLATED) @ faults.T).argmax(axis=1).tolist() == [0, 1, 2]
        assert np.array_equal(embedder.embed(FAULTS[:1])[0], faults[0])

    def test_a_memory_recalls_across_languages(self, tmp_path: Path) -> None:
        with casegraph.Memory(tmp_path, embedder=MULTILINGUAL) as memory:
            memory.import_cases(
                [{"id": f"case-{number}", "text": text} for number, text in enumerate(FAULTS)]
            )
            assert [memory.recall(text)[0].id for text in TRANSLATED] == [
                "case-0",
                "case-1",
                "case-2",
            ]

    def test_a_model_that_cannot_be_downloaded_names_the_choices(self, tmp_path: Path) -> None:
        message = error_of(
            MULTILINGUAL, HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path)
        )
        assert message.startswith("EmbedderError")
        assert "CASEGRAPH_EMBEDDER=none" in message
