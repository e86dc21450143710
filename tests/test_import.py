import subprocess
import sys

IMPORT_SCRIPT = """
import logging, os, random, sys, threading

def get_global_state():
    root = logging.getLogger()
    return root.level, list(root.handlers), threading.active_count(), random.getstate(), dict(os.environ)

socket_events = []
sys.addaudithook(lambda event, _: event.startswith("socket.") and socket_events.append(event))
initial_state = get_global_state()
import aspectra
assert get_global_state() == initial_state

import numpy, torch
def get_library_state():
    rng_states = numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    return get_global_state()[:4], rng_states, torch.get_num_threads()

initial_state = get_library_state()
from aspectra import *
assert get_library_state() == initial_state
assert not socket_events, socket_events
"""


def test_import_uses_no_network_and_changes_no_global_state():
    result = subprocess.run([sys.executable, "-c", IMPORT_SCRIPT], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
