"""Ways to run the real engine on the tiny model, and to see what it does."""

import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from orchestrator_agents.models.connect import connect
from orchestrator_agents.models.embedded import host
from orchestrator_contracts.model import ModelSettings
from tests.agents.models.support import prompt


def closed(**properties):
    return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}


def echo(text, **fields):
    """Whatever the weights, the only reply that the schema allows holds the text."""
    return prompt(text, reply_schema=closed(echo={"const": text}), **fields)


def embedded(name, **settings):
    return connect(ModelSettings(name=str(name), profile="embedded", **settings), cache_dir=Path("cache"))


async def failure(name):
    return (await embedded(name).complete(echo("hello"))).error.detail


def child(name):
    return psutil.Process(host.host_of(str(name))._child.process.pid)


def stop_children():
    """The next call is then like a new command's."""
    while host._HOSTS:
        host._HOSTS.popitem()[1]._discard_child()


def wait_for(condition):
    for _ in range(6000):
        if found := condition():
            return found
        time.sleep(0.01)
    return pytest.fail("It never happened.")


def running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
