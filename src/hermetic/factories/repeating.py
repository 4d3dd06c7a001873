"""Plan a long list by repeating its first row's pattern, with new values."""

from hermetic.factories.drawing import Drawer
from hermetic.factories.nodes import Node, Ref, Value


def is_plain(pattern: list[Node]) -> bool:
    """Whether no stored row, cycle, composite key or check had a say in which parents it has."""
    earlier: set[Node] = set()
    for node in pattern:
        table = node.table
        linked = {key.columns[0] for key in node.links}
        if (
            not earlier.issuperset(node.links.values())
            or any(len(key.columns) > 1 for key in table.parents)
            or any(not table.referring.isdisjoint(check.columns) for check in table.checks)
            or linked != {name for name, value in node.given.items() if isinstance(value, Ref)}
            or linked != table.referring & node.given.keys()
        ):
            return False
        earlier.add(node)
    return True


def again(pattern: list[Node], drawer: Drawer) -> list[Node]:
    copies: dict[Node, Node] = {}
    for node in pattern:
        given: dict[str, Value] = {
            name: to for name, to in node.given.items() if not isinstance(to, Ref)
        }
        copy = copies[node] = Node(node.table, given, replaceable=node.replaceable)
        drawer.draw(copy)
        for key, parent in node.links.items():
            copy.link(key, copies[parent])
        drawer.claim(copy)
    return list(copies.values())
