"""A tenant's questions take turns, and a token is read without waiting."""

import asyncio

import pytest
from filelock import FileLock

from casegraph.api.http.token_reader import TokenReader
from casegraph.api.http.turns import Turns, next_at_once
from casegraph.api.tokens import Tokens

PATIENCE_SECONDS = 60
"""Only a failing test waits this long."""


def run(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, PATIENCE_SECONDS))


@pytest.mark.parametrize(
    ("running", "waiting", "busy_share", "expected"),
    [(8, 5, 0.9, 4), (8, 5, 0.1, 16), (3, 0, 0.1, 3), (0, 0, 0.0, 0)],
)
def test_more_run_at_once_only_while_some_wait_for_an_idle_processor(
    running, waiting, busy_share, expected
):
    assert next_at_once(8, running, waiting, busy_share) == expected


def test_questions_begin_in_order_and_one_that_gives_up_or_fails_blocks_none():
    turns = Turns(1)
    began = []

    async def ask(number):
        async with turns.turn():
            began.append(number)
            await asyncio.sleep(0)
            if number == 2:
                raise ValueError

    async def ask_all():
        tasks = [asyncio.create_task(ask(number)) for number in range(8)]
        await asyncio.sleep(0)
        tasks[5].cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    run(ask_all())
    assert began == [0, 1, 2, 3, 4, 6, 7]


def test_questions_that_are_stuck_do_not_keep_the_next_from_beginning():
    turns = Turns(1)
    count = 16

    async def ask(everyone):
        async with turns.turn():
            return await everyone.wait()

    async def ask_all():
        everyone = asyncio.Barrier(count)
        return await asyncio.gather(*(ask(everyone) for _ in range(count)))

    assert sorted(run(ask_all())) == list(range(count))


@pytest.fixture
def tokens(embedded):
    return Tokens(embedded.parts.store)


@pytest.fixture
def reader(embedded, tokens):
    reader = TokenReader(tokens, embedded.settings)
    yield reader
    reader.close()


def test_a_token_at_hand_is_gone_as_soon_as_another_replica_revokes_it(embedded, tokens, reader):
    token = tokens.add("plant", "reader")
    grant = reader.in_full(token)
    assert reader.at_hand(token) == grant
    Tokens(embedded.parts.store).revoke(grant.id)
    assert reader.at_hand(token) is None
    assert reader.in_full(token) is None


def test_a_token_is_not_at_hand_while_the_store_is_locked(embedded, tokens, reader):
    token = tokens.add("plant", "reader")
    grant = reader.in_full(token)
    with FileLock(embedded.settings.home / "episodes.db.lock"):
        assert reader.at_hand(token) is None
    assert reader.at_hand(token) == grant


def test_no_chain_of_makers_is_followed_on_the_event_loop(tokens, reader):
    maker = tokens.grant_of(tokens.add("plant", "curator"))
    token = tokens.add("plant", "reader", maker=maker)
    assert reader.in_full(token).maker_id == maker.id
    assert reader.at_hand(token) is None
