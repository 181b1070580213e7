"""Damaging files as disks, editors and other tools do."""

import json
import random
import re

_WORD = re.compile(rb'"[^"\n]*"|[-+\w.]+')
_ODD_WORDS = [
    *(b"", b"0", b"-1", b"0.5", b"1e308", b"-1e308", b"1e999", b"NaN", b"inf", b"9" * 30),
    *(str(2**63 - 1).encode(), b"null", b"true", b"[]", b"{}", b"[[]]", b"&a", b"*a", b"!!set"),
    *(b'""', b'" "', b'"x"', b'"."', b'"../x"', b'"/"', rb'"\u0000"', rb'"\ud800"', b'"1e999"'),
    *(json.dumps("é" * 300).encode(), "²".encode(), b"\xff", b"\0", b"\n", b'"'),
]


def damaged(data: bytes, chance: random.Random) -> bytes:
    """Mostly with a word or two replaced, since that gets past the syntax to the values."""
    for _ in range(chance.choice((1, 1, 2))):
        words = list(_WORD.finditer(data))
        start = chance.randrange(len(data) + 1)
        kind = chance.random()
        if kind < 0.75 and words:
            start, stop = chance.choice(words).span()
            new = chance.choice(_ODD_WORDS) if kind < 0.65 else chance.choice(words)[0]
        elif kind < 0.95:
            stop, new = start + 1, chance.randbytes(1)
        else:
            stop, new = len(data), b""
        data = data[:start] + new + data[stop:]
    return data


def damaged_in_turn(paths, rounds):
    """Leave one of the files damaged for each round. A failure's output names the last damage."""
    chance = random.Random(0)
    for _ in range(rounds):
        path = chance.choice(paths)
        sound = path.read_bytes()
        path.write_bytes(damaged(sound, chance))
        print(path.name, path.read_bytes()[:3000])
        yield
        path.write_bytes(sound)
