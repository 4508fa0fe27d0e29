"""Each contender is an async context manager that takes the endpoint's address and a folder, and gives a `Perform`."""

from openai import AsyncOpenAI, DefaultAioHttpClient


def client(url: str) -> AsyncOpenAI:
    """On the transport that Orchestrator uses, which costs less than the default one."""
    return AsyncOpenAI(base_url=url, api_key="none", http_client=DefaultAioHttpClient())
