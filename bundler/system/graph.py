"""Breadth-first search, for graphs of packages, libraries or modules."""

from __future__ import annotations

from collections import deque
from typing import Callable, Hashable, Iterable, TypeVar

Node = TypeVar("Node", bound=Hashable)


def reachable(roots: Iterable[Node], edges: Callable[[Node], Iterable[Node]]) -> dict[Node, Node | None]:
    """The roots and all that they lead to, nearest first, each with the node that first led to it.

    *edges* is called once for each node. A root maps to None.
    """
    parents: dict[Node, Node | None] = dict.fromkeys(roots)
    waiting = deque(parents)
    while waiting:
        node = waiting.popleft()
        for neighbour in edges(node):
            if neighbour not in parents:
                parents[neighbour] = node
                waiting.append(neighbour)
    return parents
