import threading

import pytest

import orchestrator
from orchestrator import Records, capability
from tests.loopback import Raw, completion
from tests.script import Script, call, finish, kind_of, plan, task, text_of


def execute(model, replies, *functions, agent="assistant", files=None):
    endpoint = model(goals={"Work": replies})
    run = orchestrator.run("Go", files, plan=plan(task("t", agent, "Work")), capabilities=functions)
    return run, [text_of(body) for body in endpoint.requests]


@capability
def shout(text: str) -> str:
    return text.upper()


def test_calls_in_one_decision_run_together(model):
    both = threading.Barrier(2, timeout=10)

    @capability
    def meet(name: str) -> str:
        both.wait()
        return f"met {name}"

    together = {"calls": [{"action": "meet", "params": {"name": name}} for name in ("a", 23)]}
    run, prompts = execute(model, [together, finish("done")], meet)
    assert (run.status, len(prompts)) == ("completed", 2)
    assert prompts[1].index("met a") < prompts[1].index("met 23")


def test_errors_come_back_as_one_line(model):
    @capability
    async def broken():
        raise KeyError("two\nlines")

    @capability(timeout=0.05)
    def stuck():
        threading.Event().wait(5)

    steps = [call("broken") | {"params": None}, call("stuck"), call("shuot"), call("shout", text=[1, 2]), finish("ok")]
    run, prompts = execute(model, steps, broken, stuck, shout)
    errors = [line for line in prompts[-1].splitlines() if line.startswith("Error: ")]
    expected = ["KeyError", "timed out", "Did you mean 'shout'?", "text: Input should be a valid string"]
    assert all(word in error for word, error in zip(expected, errors, strict=True))
    assert (run.status, "Traceback" in prompts[-1]) == ("failed", False)


def test_a_specialist_cannot_call_outside_its_allowance(model):
    run, prompts = execute(model, [call("shout", text="x"), finish("ok")], shout, agent="calculator")
    assert "no capability 'shout' for you" in prompts[1]
    assert run.usage.capability_calls == 0


def test_the_same_call_with_the_same_result_gets_a_warning_then_a_stop(model):
    run, prompts = execute(model, [call("shout", text="x")], shout)
    assert ["Warning" in prompt for prompt in prompts] == [False, False, True]
    assert (run.status, run.tasks[0].cause) == ("failed", "stuck")


def test_polling_is_no_repeat_but_steps_are_bounded(model):
    progress = iter(range(99))
    run, prompts = execute(model, [call("poll")], capability(name="poll")(lambda: next(progress)))
    assert (len(prompts), "Warning" in prompts[-1]) == (10, False)
    assert "limits.task_steps" in run.tasks[0].error


def test_a_long_observation_is_shortened_in_the_prompt_and_whole_in_the_journal(model):
    run, prompts = execute(model, [call("dump"), finish("ok")], capability(name="dump")(lambda: "word " * 50_000))
    assert len(prompts[1]) < 20_000
    assert Records().messages(run.run_id, kind="observation")[0].payload.value == "word " * 50_000


def test_giving_up_fails_the_task_with_the_reason(model):
    run, _ = execute(model, [call("give_up", reason="No rate is known.")], shout)
    assert (run.status, "No rate is known." in run.answer) == ("failed", True)


def test_an_unreadable_reply_is_asked_again_and_kept_raw(model):
    cut = '{"thought": "Secret plan.", "action": "shout", "params": {"text": "hel'
    fenced = 'Sure:\n```json\n{"action": "finish", "params": {"answer": "ok",},}\n```'
    run, prompts = execute(model, [(cut, fenced)], shout)
    assert (run.status, run.usage.capability_calls, "cut off" in prompts[1]) == ("completed", 0, True)
    assert [m.payload.content for m in Records().messages(run.run_id, kind="reply")] == [cut, fenced]
    refused, repaired = (m.payload for m in Records().messages(run.run_id, kind="verdict"))
    assert refused.errors
    assert repaired.repairs


@pytest.mark.parametrize("reply", ["My secret reasoning.", {"thought": "My secret reasoning.", "action": None}])
def test_a_reply_with_no_action_never_becomes_the_answer(model, reply):
    run, prompts = execute(model, [reply], shout)
    assert (run.tasks[0].cause, len(prompts), "secret" in run.answer) == ("unreadable", 3, False)


def test_reasoning_that_uses_the_whole_limit_gets_more_room_and_then_names_the_cause(model):
    endpoint = model(handler=lambda body: Raw(200, completion(None, "length", reasoning_content="Hmm")))
    run = orchestrator.run("Go", plan=plan(task("t", "calculator", "Work")))
    first, second, third = (body.get("max_tokens") or body["max_completion_tokens"] for body in endpoint.requests)
    assert first < second < third
    assert "token limit on reasoning" in run.tasks[0].error


def test_a_context_overflow_shortens_observations_and_never_the_goal(model):
    goal = "Keep all of this. " * 100 + "End"
    script = Script(goals={goal: [call("dump", n=1), call("dump", n=2), finish("ok")]})
    overflow = Raw(400, {"error": {"message": "Too long.", "code": "context_length_exceeded"}})
    endpoint = model(handler=lambda body: overflow if len(text_of(body)) > 7_000 else script(body))
    dump = capability(name="dump")(lambda n: "word " * 1_000)
    run = orchestrator.run("Go", plan=plan(task("t", "assistant", goal)), capabilities=[dump])
    assert (run.tasks[0].value, run.status, "only part of a result of dump" in run.gaps[0]) == ("ok", "partial", True)
    assert len(endpoint.requests) > 3
    assert all(goal in text_of(body) for body in endpoint.requests)


def many_capabilities():
    def make(topic, number):
        def function():
            return f"{topic}{number} ran"

        function.__doc__ = f"Handles {topic}, the {'xyz'[number % 3] * 3} way."
        return capability(name=f"{topic}_{number}", category=topic)(function)

    return [make(topic, number) for topic in ("weather", "billing", "travel") for number in range(9)]


def shown(body):
    return [line[3:] for line in text_of(body).splitlines() if line.startswith("## ")]


@pytest.mark.parametrize(("picked", "billing_shown"), [(["billing"], 4), (["nonsense"], 0)])
def test_with_more_than_fits_a_model_picks_categories_and_code_stands_in(model, picked, billing_shown):
    endpoint = model(goals={"Check the weather": [finish("ok")]}, categories=picked)
    orchestrator.run("Go", plan=plan(task("t", "assistant", "Check the weather")), capabilities=many_capabilities())
    names = shown(endpoint.requests[-1])
    assert (kind_of(endpoint.requests[0]), len(names)) == ("classification", 8)
    assert sum(name.startswith("billing") for name in names) == billing_shown
    assert sum(name.startswith("weather") for name in names) == 8 - billing_shown


def test_an_executor_can_widen_its_selection(model):
    steps = [call("more_capabilities", need="travel"), call("travel_0"), finish("ok")]
    endpoint = model(goals={"Check the weather": steps})
    orchestrator.run("Go", plan=plan(task("t", "assistant", "Check the weather")), capabilities=many_capabilities())
    before, after, last = (body for body in endpoint.requests if kind_of(body) == "decision")
    assert ("travel_0" in shown(before), "travel_0" in shown(after)) == (False, True)
    assert "travel0 ran" in text_of(last)


def test_the_planner_is_shown_the_specialists_that_suit_the_request(model, write):
    write("orchestrator.toml", 'specialists = ["team"]')
    for topic in ["apples", "boats", "cars", "dogs", "eggs", "fish", "goats", "hats", "inks", "jam", "kites", "zebras"]:
        write(f"team/{topic}.md", f"---\ndescription: Knows about {topic}.\ncapabilities: []\n---\n")
    endpoint = model(plan(task("t", "zebras", "Work")), goals={"Work": [finish("ok")]}, categories=["kites"])
    assert orchestrator.run("Tell me about a zebra").status == "completed"
    listed = text_of(endpoint.requests[1]).split("# Specialists\n")[1].split("\n\n")[0].splitlines()
    assert (len(listed), listed[0], "- kites: Knows about kites." in listed) == (
        8,
        "- zebras: Knows about zebras.",
        True,
    )
