import gc
import os
import threading

import numpy as np
import pytest

import pytflite
from pytflite.jit.native import threads as threads_module
from tests.jit.nets import INT8_NET, NETS
from tests.support.cases import check


@pytest.fixture(autouse=True)
def share_even_small_work(monkeypatch):
    monkeypatch.setattr(threads_module, "_LEAST_WORK_TO_WAKE_FOR", 0)
    monkeypatch.setattr(threads_module, "_LEAST_WORK_IN_A_TICKET", 1)
    monkeypatch.setattr(threads_module, "usable_processors", lambda: 8)


def interpreter(threads):
    return pytflite.Interpreter(model_content=INT8_NET, backend="jit", num_threads=threads)


def image(seed=0):
    return np.random.default_rng(seed).integers(-128, 128, (1, 9, 11, 3), np.int8)


def same(first, second):
    return all(map(np.array_equal, first, second))


@pytest.mark.parametrize("net", NETS, ids=lambda net: net.name)
def test_threads_give_the_wheels_results(net):
    check(net, ["jit"], num_threads=3)


def test_results_do_not_depend_on_when_workers_arrive():
    alone, shared = interpreter(1), interpreter(2)
    assert all(same(alone.run(image(seed)), shared.run(image(seed))) for seed in range(300))


def test_workers_end_with_their_interpreter():
    before, shared = set(threading.enumerate()), interpreter(2)
    shared.run(image())
    workers = set(threading.enumerate()) - before
    assert workers
    del shared
    gc.collect()
    for worker in workers:
        worker.join(30)
        assert not worker.is_alive()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork on this platform")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_workers_of_its_own():
    shared = interpreter(2)
    want = shared.run(image())
    if (child := os.fork()) == 0:
        is_right = False
        try:
            is_right = same(shared.run(image()), want) and threading.active_count() == 2
        finally:
            os._exit(0 if is_right else 1)
    assert os.waitpid(child, 0)[1] == 0
