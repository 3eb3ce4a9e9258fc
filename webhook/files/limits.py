"""How much a file may hold, and the error for text that cannot be read."""

MIB = 1024 * 1024
MAX_FILE_BYTES = 64 * MIB
# A file of tiny values takes far more memory than its bytes suggest. 64 MiB of pods stays below this.
MAX_SEPARATORS = 10_000_000
MAX_DOCUMENTS = 500_000  # An item of a `List` counts as a document.
MAX_DEPTH = 100
MAX_ALIAS_BYTES = 8 * MIB  # what a file's aliases may add to it

TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
TOO_MANY_DOCUMENTS = f"more than {MAX_DOCUMENTS:,} documents or objects; split the file"

# The last three start an item of a YAML list, the very last in UTF-16.
_SEPARATORS = (b"\n", b",", b":", b"[", b"{", b"- ", b"-\r", b"-\0 ")


class TextError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


def separators_in(data: bytes) -> int:
    """Estimates the number of keys and values without parsing, since a separator stands before each."""
    return sum(map(data.count, _SEPARATORS))


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        # Collections are kept by identity, so that a value which holds itself many times does not multiply.
        inner = {
            id(item): item
            for parent in level
            if isinstance(parent, dict | list)
            for item in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(item, dict | list)
        }
        if not inner:
            return False
        level = list(inner.values())
    return True
