import pytest
from support import word_vectors

from casegraph import Memory


@pytest.mark.parametrize("chosen", [4, 14, 20])
def test_half_is_news_exactly_when_counting_each_teacher_says_so(tmp_path, chosen):
    def case(number, cause="seal"):
        time = f"2020-01-01T00:{number:02}:00Z"
        return {"id": str(number), "text": f"leak {number}", "time": time, "cause": cause}

    with Memory(tmp_path, embedder=word_vectors, background=False) as memory:
        memory.import_cases([case(number) for number in range(20)])
        (scene,) = memory.parts.index.view().scenes
        taught = scene.teachers.choose(scene.teachers.cut(20), chosen, 1).taught
        for added in range(1, 21):
            corrected = range(20 - min(added, 3), 20)
            changes = [case(19 + added), *(case(number, "valve") for number in corrected)]
            memory.import_cases(changes, update=True)
            (scene,) = memory.parts.index.view().scenes
            news = added + len(corrected)
            assert scene.teachers.are_half_news(taught) == (2 * news >= 20 + added)
