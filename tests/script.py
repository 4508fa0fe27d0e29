"""A scripted model behind a real loopback endpoint, and small helpers for plans."""

import json
import re
from collections import Counter


def call(action, **params):
    return {"thought": "A private thought.", "action": action, "params": params}


def finish(answer):
    return call("finish", answer=answer)


def task(id, agent, goal, *needs, **more):
    return {"id": id, "agent": agent, "goal": goal, "needs": list(needs), **more}


def direct(id, action, *needs, for_each=None, **params):
    return {"id": id, "action": action, "params": params, "needs": list(needs), "for_each": for_each}


def plan(*tasks):
    return {"tasks": list(tasks)}


def text_of(body):
    return "\n".join(message["content"] for message in body["messages"])


def kind_of(body):
    return body["response_format"]["json_schema"]["name"]


class Script:
    """Replies by place, not by moment: each goal has a reply for each step. The last one repeats.

    A reply that is a tuple gives its items on successive tries. One that is a function gets the prompt's text.
    """

    def __init__(self, plans=(), goals=None, categories=()):
        self.plans = list(plans)
        self.goals = goals or {}
        self.categories = list(categories)
        self._tries = Counter()

    def __call__(self, body):
        text = text_of(body)
        if kind_of(body) == "classification":
            return self._pick([{"categories": self.categories}], 0, "classify", text)
        if kind_of(body) == "plan":
            turn = ("A first plan did not complete" in text) + text.count("You asked the user")
            return self._pick(self.plans, turn, "plan", text)
        goal = re.search(r"^Goal: (.*)$", text, re.MULTILINE)[1]
        steps = [int(number) for number in re.findall(r"^Step (\d+)$", text, re.MULTILINE)]
        return self._pick(self.goals[goal], max(steps, default=0), goal, text)

    def _pick(self, replies, index, name, text):
        reply = replies[min(index, len(replies) - 1)]
        if isinstance(reply, tuple):
            self._tries[name, index] += 1
            reply = reply[min(self._tries[name, index], len(reply)) - 1]
        reply = reply(text) if callable(reply) else reply
        return json.dumps(reply) if isinstance(reply, list) else reply
