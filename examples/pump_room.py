"""What the examples with a model share: a synthetic plant, its history, and the model's client."""

import sys
import tempfile
from contextlib import contextmanager
from os import environ

import openai
from scripted_model import scripted_model

from casegraph import Memory
from casegraph.api.plant_history import plant_history

ALERT = "Pump P-7 discharge pressure low"
RUNBOOK = """# Pumps
## Cavitation
To raise the suction head, open the make-up valve V-12 until the tank is 80% full.
"""
# The pump is cavitating. The agent knows none of this.
GAUGES = {"load": 0.93, "vibration_mm_s": 6.7, "sensor_health": 0.96, "filter_drop_kpa": 11}
CURE = "Raise the suction head"


def read_gauge(name: str) -> str:
    """Read one of the pump's gauges."""
    return str(GAUGES.get(name, "nothing found"))


def repair(action: str) -> str:
    """Carry out a fix, and report on the pressure."""
    return "Pressure is normal" if action == CURE else "Pressure is still low"


@contextmanager
def plant_memory():
    with tempfile.TemporaryDirectory() as home, Memory(home, embedder="none") as memory:
        memory.import_cases(plant_history())
        memory.facts.add_document("pumps.md", RUNBOOK, scene="cooling")
        yield memory


@contextmanager
def chosen_model():
    """A client and a model's name: those on the command line, or else the scripted model."""
    match sys.argv[1:]:
        case [url, name]:
            key = environ.get("MODEL_API_KEY", "unused")
            yield openai.AsyncOpenAI(base_url=url, api_key=key), name
        case []:
            with scripted_model() as url:
                no_proxy = openai.DefaultAsyncHttpxClient(trust_env=False)
                client = openai.AsyncOpenAI(base_url=url, api_key="unused", http_client=no_proxy)
                yield client, "scripted"
        case _:
            sys.exit("Give a server's URL and a model's name, or neither.")


def show_what_was_recorded(memory):
    for episode in memory.episodes(status="open").episodes:
        for step in episode.decisions:
            print(f"{step.decision_type:>8}: {step.text.splitlines()[0]}")
        for proposal in episode.proposals:
            print(f"proposed: {proposal.cause}")
