"""How much a file may hold, and the error for text that cannot be read."""

MIB = 1024 * 1024
MAX_FILE_BYTES = 64 * MIB
MAX_DEPTH = 100
MAX_ALIAS_BYTES = 8 * MIB  # what a file's aliases may add to it

TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


class TextError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


def is_too_deep(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        # By identity, so that a value which holds itself many times does not multiply.
        inner = {
            id(item): item
            for each in level
            if isinstance(each, dict | list)
            for item in (each.values() if isinstance(each, dict) else each)
            if isinstance(item, dict | list)
        }
        if not inner:
            return False
        level = list(inner.values())
    return True
