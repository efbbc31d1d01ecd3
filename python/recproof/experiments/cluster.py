"""Computing cells on a Dask cluster. The workers need no shared disk: each finished cell comes back to be kept here."""

import dataclasses
import io
import logging
import pickle
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import cloudpickle
import dask.config
import distributed
import threadpoolctl

from recproof import ops
from recproof.data import Ratings
from recproof.errors import InputError
from recproof.experiments.cells import Shared, Task
from recproof.experiments.provenance import source_digest
from recproof.experiments.resources import Room, local_room

_PATIENCE = 10  # Seconds to wait for the scheduler.
_POLL = 0.05
_OTHER_VERSION = "a Dask worker has another version of recproof; install this one on all of them"

# Methods draw from torch's one generator and use all of a worker's threads, so a worker computes one group at a time.
_TURN = threading.Lock()

log = logging.getLogger(__name__)


class Cluster:
    def __init__(self, address: str, device: str) -> None:
        try:
            self.client = distributed.Client(address, timeout=_PATIENCE, set_as_default=False)
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
        self._sent: dict[str, distributed.Future] = {}
        try:
            self.device, self.room = self._survey(device)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.client.close()

    def _workers(self) -> set[str]:
        """Their addresses, once there is one: a cluster may still be starting or replacing them."""
        if not (workers := self.client.nthreads()):
            log.info("the Dask cluster has no worker; waiting for one")
            self.client.wait_for_workers(1)
        return set(workers or self.client.nthreads())

    def _survey(self, device: str) -> tuple[str, Room]:
        """The device that all workers have, and the least memory among them."""
        self._workers()
        try:
            digests, devices, rooms = zip(*self.client.run(_offer, device).values(), strict=True)
        except ImportError as error:
            raise InputError(f"the Dask workers need this version of recproof: {error}") from error
        if set(digests) != {source_digest()}:
            raise InputError(_OTHER_VERSION)
        cuda = set(devices) == {"cuda"}
        room = Room(min(room.host for room in rooms), min(room.card for room in rooms) if cuda else None)
        return "cuda" if cuda else "cpu", room

    def finish(
        self, groups: list[list[Task]], ratings: Ratings, shared: Shared
    ) -> Iterator[tuple[int, dict[str, Any]]]:
        """Compute and keep every task, and yield its place and its record.

        Dask starts a dead worker's group again on another; cells that come back twice are equal, and count once.
        """
        waiting, running = groups[::-1], dict[distributed.Future, str]()
        tasks = {task.place: task for group in groups for task in group}
        records = distributed.Queue(f"recproof-{uuid.uuid4().hex}", client=self.client)
        try:
            while tasks:
                ended = [future for future in running if future.done()]
                for place, record in records.get(batch=True):  # The scheduler would log each get that timed out.
                    if place in tasks:
                        yield tasks.pop(place).keep(record)
                for future in ended:  # Only now, so that a failure loses none of the cells before it.
                    del running[future]
                    future.result()
                for worker in self._workers().difference(running.values()) if tasks else ():
                    if waiting:
                        running[self._submit(waiting.pop(), ratings, records, worker)] = worker
                time.sleep(_POLL)
        except distributed.KilledWorker as error:
            raise InputError("a cell killed several Dask workers in turn, perhaps for lack of memory") from error
        except (OSError, distributed.CancelledError) as error:
            if self.client.status == "running":
                raise
            raise InputError("the Dask scheduler is gone; the same command resumes the run") from error
        records.close()

    def _submit(
        self, group: list[Task], ratings: Ratings, records: distributed.Queue, worker: str
    ) -> distributed.Future:
        if ratings.digest not in self._sent:
            # As a task's argument and not scattered, so that the scheduler can restore it if its workers die.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
                data = pickle.dumps(dataclasses.replace(ratings), pickle.HIGHEST_PROTOCOL)
                self._sent[ratings.digest] = self.client.submit(pickle.loads, data, key=f"ratings-{ratings.digest}")
        work = io.BytesIO()
        _Sender(work, ratings).dump(group)
        arguments = work.getvalue(), self._sent[ratings.digest], records, source_digest()
        return self.client.submit(_compute, *arguments, pure=False, workers=[worker], allow_other_workers=True)


class _Sender(cloudpickle.Pickler):
    """Leaves out the ratings, which the workers already have."""

    def __init__(self, file: io.BytesIO, ratings: Ratings) -> None:
        super().__init__(file)
        self.ratings = ratings

    def persistent_id(self, value: Any) -> str | None:
        return "ratings" if value is self.ratings else None


class _Receiver(pickle.Unpickler):
    def __init__(self, work: bytes, ratings: Ratings) -> None:
        super().__init__(io.BytesIO(work))
        self.ratings = ratings

    def persistent_load(self, name: str) -> Ratings:
        return self.ratings


def _offer(device: str, dask_worker: distributed.Worker) -> tuple[str, str, Room]:
    device = ops.resolve_device(device)
    room = local_room(device=device)
    room.host = min(room.host, dask_worker.memory_manager.memory_limit or room.host)
    return source_digest(), device, room


def _compute(work: bytes, ratings: Ratings, records: distributed.Queue, version: str) -> None:
    import torch

    if version != source_digest():  # It joined after the survey.
        raise InputError(_OTHER_VERSION)
    try:
        group = _Receiver(work, ratings).load()
    except ModuleNotFoundError as error:
        raise InputError(f"a Dask worker cannot import {error.name}; install it on every worker") from error
    worker, shared = distributed.get_worker(), Shared()
    threads, status = worker.state.nthreads, worker.state.tasks[worker.get_current_task()]
    with _TURN, ExitStack() as restore:
        # Torch would otherwise reset a thread's limit at its first use there, and its results depend on the count.
        restore.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        restore.enter_context(threadpoolctl.threadpool_limits(threads))
        for task in group:
            if status.state == "cancelled":  # The run has ended, and Dask cannot stop a thread.
                raise distributed.CancelledError
            records.put((task.place, task.compute(shared, threads)))
