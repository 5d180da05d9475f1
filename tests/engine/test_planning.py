"""The planner and the fan-out, on plain values."""

import threading
from concurrent.futures import Future
from types import SimpleNamespace

import numpy as np
import pytest

from walkfold.engine.errors import WalkfoldError
from walkfold.tasks import fold_queue
from walkfold.tasks.fold_queue import FoldQueue
from walkfold.tasks.runs.selection import Cells, Selection


def marks(text):
    return np.array([mark == "x" for mark in text])


@pytest.mark.parametrize(
    ("selected", "holdout", "todo"),
    [
        (None, False, "..xx.x"),
        ("..x...", False, "..x..."),
        ("xx....", False, "......"),
        ("......", True, "...x.x"),
    ],
)
def test_the_plan_is_what_is_wanted_less_what_is_done(selected, holdout, todo):
    wanted, found, done = marks(".xxx.x"), marks("xxx.x."), marks("xx....")
    cells = Cells.subtract(wanted, found, done, selected and marks(selected), holdout)
    assert cells.reuse.tolist() == marks(".x....").tolist()
    assert cells.failed.tolist() == marks("..x...").tolist()
    assert cells.todo.tolist() == marks(todo).tolist()


CANDIDATES = [
    SimpleNamespace(id="ridge(alpha=1)", model="ridge", pooled=False),
    SimpleNamespace(id="ridge(alpha=2)", model="ridge", pooled=False),
    SimpleNamespace(id="pool", model="pool", pooled=True),
]


@pytest.mark.parametrize(
    ("selection", "covered"),
    [
        (Selection(), "xx xx xx"),
        (Selection(fold=2), ".. .. .."),
        (Selection(fold=1, candidate="ridge"), "xx xx .."),
        (Selection(candidate="ridge(alpha=2)", symbol="A"), ".. x. .."),
        (Selection(symbol="B"), ".x .x xx"),
    ],
)
def test_a_selection_covers_its_cells_and_any_pool_of_its_symbol(selection, covered):
    found = selection.covers(1, CANDIDATES, ["A", "B"])
    assert found.tolist() == [marks(row).tolist() for row in covered.split()]


def test_a_selection_names_what_the_run_lacks():
    with pytest.raises(WalkfoldError, match="no fold 7: the run has -1 to 1"):
        Selection(fold=7).check([-1, 0, 1], [], [])
    with pytest.raises(WalkfoldError, match=r"no candidate 'rigde'.*ridge"):
        Selection(candidate="rigde").check([0], ["ridge"], [])


class Fold:
    def __init__(self, name, error=None):
        self.name, self.error, self.checkpointed = name, error, threading.Event()

    def checkpoint(self, finished_before):
        self.checkpointed.set()

    def raise_error(self):
        if self.error:
            raise self.error


def ended(value=None):
    future = Future()
    future.set_result(value)
    return future


def queue_of(most_tasks=10):
    def store(fold, tasks):
        assert all(task.done() for task in tasks)
        return ended((fold.name, len(tasks)))

    return FoldQueue(store, most_tasks, most_stores=1)


def test_a_fold_is_stored_once_it_is_closed_and_all_its_tasks_have_ended():
    slow, quick, empty, late = Fold("slow"), Fold("quick"), Fold("empty"), Future()
    with queue_of() as queue:
        queue.add(slow, late)
        queue.add(slow, ended())
        queue.close(slow)
        for _ in range(3):
            queue.add(quick, ended())
        queue.close(quick)
        queue.close(empty)
        late.set_result(None)
    assert queue.stored == [("quick", 3), ("empty", 0), ("slow", 2)]


def test_a_full_queue_waits_for_room_and_meanwhile_checkpoints(monkeypatch):
    monkeypatch.setattr(fold_queue, "CHECKPOINT_SECONDS", 0.01)
    fold, first, second = Fold("f"), Future(), Future()
    threading.Thread(target=lambda: fold.checkpointed.wait() and first.set_result(None)).start()
    with queue_of(most_tasks=2) as queue:
        queue.add(fold, first)
        assert not first.done()
        queue.add(fold, second)
        assert first.done()
        second.set_result(None)
        queue.close(fold)
    assert queue.stored == [("f", 2)]


def test_a_task_that_is_lost_as_a_whole_stops_the_fan_out_and_stores_nothing():
    with pytest.raises(OSError, match="disk"), queue_of() as queue:
        queue.add(Fold("f", OSError("disk")), ended())
    assert queue.stored == []


def test_an_interrupt_saves_the_folds_that_are_under_way():
    fold = Fold("f")
    with pytest.raises(KeyboardInterrupt), queue_of() as queue:
        queue.add(fold, Future())
        assert not fold.checkpointed.is_set()
        raise KeyboardInterrupt
    assert fold.checkpointed.is_set()
