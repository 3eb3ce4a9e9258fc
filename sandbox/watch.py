"""Following pods from a thread, and a record of all that happened to them."""

import contextlib
import threading
from collections.abc import Callable
from typing import Self

from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError

from sandbox.api import Api, ApiError, Json, events
from sandbox.waiting import wait_until


class PodWatch:
    """Keeps `pods` (by uid) current and calls `changed`. It outlives a restart of the API server."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.pods: dict[str, Json] = {}
        self._version = ""
        self._stream: BaseHTTPResponse | None = None
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        self._list()
        threading.Thread(target=self._run, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        with contextlib.suppress(OSError, RuntimeError, ValueError):  # it may have ended by itself
            if self._stream:
                self._stream.shutdown()

    def changed(self, event: str, pod: Json) -> None:
        """Called with ADDED, MODIFIED or DELETED, in the API server's order."""

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                self._follow()
            except (ApiError, HTTPError, OSError, ValueError):
                self._stopped.wait(0.2)

    def _follow(self) -> None:
        if not self._version:
            self._list()
        self._stream = self.api.watch("Pod", self._version)
        for event, pod in events(self._stream):
            if event == "ERROR" or self._stopped.is_set():
                self._version = ""
                return
            self._version = pod["metadata"]["resourceVersion"]
            self._take(event, pod)

    def _list(self) -> None:
        listed = self.api.request("GET", self.api.path("Pod"))
        current = {pod["metadata"]["uid"]: pod for pod in listed["items"]}
        for uid in self.pods.keys() - current.keys():
            self._take("DELETED", self.pods[uid])
        for uid, pod in current.items():
            self._take("MODIFIED" if uid in self.pods else "ADDED", pod)
        self._version = listed["metadata"]["resourceVersion"]

    def _take(self, event: str, pod: Json) -> None:
        self.changed(event, pod)
        if event == "DELETED":
            self.pods.pop(pod["metadata"]["uid"], None)
        else:
            self.pods[pod["metadata"]["uid"]] = pod


class PodRecorder(PodWatch):
    """Every state of every pod in the client's namespace, so that a test can judge any moment."""

    def __init__(self, api: Api) -> None:
        super().__init__(api)
        self.history: list[tuple[str, Json]] = []

    def changed(self, event: str, pod: Json) -> None:
        self.history.append((event, pod))

    def catch_up(self) -> None:
        """Wait until the record holds all that has happened so far."""
        listed = {pod["metadata"]["uid"]: _version(pod) for pod in self.api.list("Pod")}
        gone = self.pods.copy().keys() - listed.keys()

        def caught_up() -> bool:
            seen = {pod["metadata"]["uid"]: _version(pod) for _, pod in self.history.copy()}
            still_here = self.pods.copy()
            return all(seen.get(uid, 0) >= version for uid, version in listed.items()) and not any(
                uid in still_here and not self.api.find("Pod", still_here[uid]["metadata"]["name"])
                for uid in gone
            )

        wait_until(caught_up, "the pod recorder to catch up")

    def peak(self, counts: Callable[[Json], object]) -> int:
        """The most pods that `counts` held for at one time, finished and terminating ones left out."""
        self.catch_up()
        counted: set[str] = set()
        most = 0
        for event, pod in self.history.copy():
            if event != "DELETED" and is_active(pod) and counts(pod):
                counted.add(pod["metadata"]["uid"])
            else:
                counted.discard(pod["metadata"]["uid"])
            most = max(most, len(counted))
        return most

    def deleted(self) -> list[Json]:
        """The pods that were deleted or began to terminate, in order, each as it first appeared so."""
        self.catch_up()
        first: dict[str, Json] = {}
        for event, pod in self.history.copy():
            if event == "DELETED" or "deletionTimestamp" in pod["metadata"]:
                first.setdefault(pod["metadata"]["uid"], pod)
        return list(first.values())


def is_active(pod: Json) -> bool:
    """Neither finished nor terminating."""
    return "deletionTimestamp" not in pod["metadata"] and pod["status"].get("phase") not in (
        "Succeeded",
        "Failed",
    )


def _version(pod: Json) -> int:
    return int(pod["metadata"]["resourceVersion"])
