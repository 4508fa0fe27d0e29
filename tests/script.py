"""A scripted model behind a real loopback endpoint, and small helpers for plans."""

from orchestrator import ScriptedModel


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


class Script(ScriptedModel):
    """The scripted model, as a handler for a loopback endpoint."""

    def __call__(self, body):
        return self._reply(kind_of(body), text_of(body))
