"""What the embedded engine reads again, and what it keeps on disk."""

import os

import anyio
import numpy as np
import pytest

from orchestrator_agents.models.embedded import activity, host, starts
from orchestrator_agents.models.embedded.engine import READING_START
from orchestrator_agents.models.embedded.server import SLOTS
from orchestrator_contracts.model import Turn
from tests.agents.models import tiny
from tests.agents.models.embedding import embedded, stop_children
from tests.agents.models.support import prompt


@pytest.fixture
def ask(folder, monkeypatch):
    """Puts turns after the fixed start of a job. Gives the engine's answer, and whether it read that start."""
    answers, real = [], host.Host.ask

    async def record(self, *arguments):
        answers.append(await real(self, *arguments))
        return answers[-1]

    async def ask(job, *texts):
        turns = [Turn(role="system", parts=[f"{job}: " + "Do it well. " * 20])]
        turns += [Turn(role=("user", "assistant")[at % 2], parts=[text]) for at, text in enumerate(("Q", "A", *texts))]
        seen = []
        with activity.watching(seen.append):
            assert not (await embedded(folder, max_tokens=30).complete(prompt(turns=turns, fixed=3))).error
        return answers[-1] | {"read_start": any(each and each.text == READING_START for each in seen)}

    monkeypatch.setattr(host.Host, "ask", record)
    return ask


def states(tmp_path):
    return sorted(tmp_path.rglob("starts/*.state"))


def read(answer):
    return answer["input_tokens"] - answer["reused_tokens"]


async def test_no_fixed_start_is_read_twice_even_by_the_next_process(ask):
    jobs = range(SLOTS + 2)
    first = [await ask(job, "first question") for job in jobs]
    second = [await ask(job, "another") for job in jobs]
    stop_children()
    third = [await ask(job, "first question") for job in jobs]
    assert [answer["read_start"] for answer in first + second + third] == [True] * len(jobs) + [False] * 2 * len(jobs)
    assert max(map(read, second + third)) <= len("user\nfirst question..assistant\n")
    assert [answer["content"] for answer in third] == [answer["content"] for answer in first]


async def test_follow_ups_of_interleaved_tasks_are_read_from_where_they_differ(ask):
    tasks = [("sql", "a" * 300), ("sql", "b" * 300), ("quote", "c" * 300)]
    for task in tasks:
        await ask(*task)
    for task in tasks:
        assert read(await ask(*task, "reply", "Try again.")) <= len("reply..user\nTry again...assistant\n")


async def test_a_follow_up_goes_before_the_fresh_prompts_that_would_push_it_out(ask):
    await ask("sql", "warm")
    follow_ups = []

    async def task(letter):
        await ask("sql", letter * 300)
        follow_ups.append(await ask("sql", letter * 300, "reply", "Try again."))

    async with anyio.create_task_group() as group:
        for letter in "abcdefgh":
            group.start_soon(task, letter)
    assert max(map(read, follow_ups)) < 300


async def test_long_prompts_push_older_ones_out_of_the_context(ask):
    for letter in "abcdea":
        answer = await ask("sql", letter * 3000)
        assert 3000 < read(answer) < 3030


async def test_only_the_fixed_turns_reach_the_disk(ask, tmp_path):
    for job in range(SLOTS + 1):  # The last takes a slot that held a user's text.
        await ask(job, "secret")
    assert len(states(tmp_path)) == SLOTS + 1
    assert len({file.stat().st_size for file in states(tmp_path)}) == 1
    for file in states(tmp_path):
        fixed, users = (np.array([byte - ord("!") for byte in word], "<i4").tobytes() for word in (b"well", b"secret"))
        assert (fixed in file.read_bytes(), users in file.read_bytes()) == (True, False)


async def test_a_prompt_with_no_fixed_turns_leaves_nothing(folder, tmp_path):
    await embedded(folder).complete(prompt())
    assert not states(tmp_path)


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: data[:-200] + bytes(200)])
async def test_a_damaged_file_is_only_a_miss(ask, tmp_path, damage):
    first = await ask("sql", "question")
    stop_children()
    (file,) = states(tmp_path)
    file.write_bytes(damage(file.read_bytes()))
    assert await ask("sql", "question") == first
    assert not (await ask("sql", "something else entirely"))["read_start"]


async def test_other_weights_do_not_get_these_states(ask, folder):
    await ask("sql", "question")
    stop_children()
    tiny.build(folder, seed=1)
    assert (await ask("sql", "question"))["read_start"]


async def test_without_a_place_on_disk_a_start_is_still_kept_in_memory(ask, write):
    write(".state/hub/assets/orchestrator/starts", "A file is in the way.")
    assert [(await ask("sql", letter * 100))["read_start"] for letter in "abcdefgh"] == [True] + [False] * 7


async def test_the_least_used_states_go_when_the_folder_is_full(ask, tmp_path):
    await ask("old", "question")
    (old,) = states(tmp_path)
    os.truncate(old, int(starts.MAX_BYTES))  # Sparse, so it takes no room.
    await ask("new", "question")
    assert (len(states(tmp_path)), old.exists()) == (1, False)
