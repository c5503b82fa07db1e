"""Natural order, in which 2.pgm comes before 10.pgm."""

import re

_NUMBER = re.compile(r"([0-9]{1,100})")


def natural_key(text: str) -> tuple[object, ...]:
    """A sort key that goes folder by folder, reads digits as numbers and ignores case.

    Names that differ only in case or leading zeros (007 and 7) still have a fixed order.
    """
    key: list[object] = []
    for name in text.split("/"):
        pieces = _NUMBER.split(name.casefold())
        pieces[1::2] = map(int, pieces[1::2])
        key += tuple(pieces), name
    return tuple(key)
