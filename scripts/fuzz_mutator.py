"""Mutations that know the structure of an input."""

import contextlib
import json
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import yaml

ODD_VALUES = json.loads(r"""[
    null, true, false, 0, -1, 1, 0.5, 1e308, 1e-320, NaN, 999999999999999999, 9223372036854775808, [], {}, [[]], [null],
    [{}], {"": {}}, "", " ", "\n", "\u0000", "\ud800", "\u0001", "한😀", "{}", "[", "*", "[z-a]", "(", "{value}",
    "0s", "never", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59-23:59",
    "99999w", "[acm s1]"
]""")


class Inputs(NamedTuple):
    seeds: Callable[[], Iterator[bytes]]
    parse: Callable[[bytes], list[Any]]
    spell: Callable[[list[Any]], bytes]


class Mutator:
    """Mostly changes the values of an input, so that it gets past the parser. Otherwise `scramble` has its bytes."""

    def __init__(self, inputs: Inputs, scramble: Callable[[bytes, int], bytes]) -> None:
        self._inputs, self._scramble = inputs, scramble
        places = (place for seed in inputs.seeds() for place in _places(inputs.parse(seed)))
        self._known = [(key, json.dumps(holder[key])) for holder, key in places]

    def __call__(self, data: bytes, most: int, seed: int) -> bytes:
        dice = random.Random(seed)
        with contextlib.suppress(ValueError, TypeError, IndexError, RecursionError, yaml.YAMLError):
            if dice.random() < 0.85:
                values = self._inputs.parse(data)
                for _ in range(dice.randint(1, 3)):
                    self._change(*dice.choice(list(_places(values))), dice)
                return self._inputs.spell(values)[:most]
        return self._scramble(data, most)

    def _change(self, holder: Any, key: Any, dice: random.Random) -> None:
        old, (other_key, other) = holder[key], dice.choice(self._known)
        match dice.randrange(7):
            case 0:
                del holder[key]
            case 1 if isinstance(holder, dict):
                holder[str(other_key)] = json.loads(other)
            case 1:
                holder.insert(dice.randrange(len(holder)), json.loads(json.dumps(old)))
            case 2 | 3:
                holder[key] = json.loads(dice.choice([v for name, v in self._known if name == key] or [other]))
            case 4 if isinstance(old, str):
                text = old.encode(errors="replace")
                holder[key] = self._scramble(text, len(text) + 40).decode(errors="replace")
            case 4:
                holder[key] = dice.choice([[old], json.dumps(old), json.loads(other)])
            case _:
                holder[key] = json.loads(json.dumps(dice.choice(ODD_VALUES)))


def _places(holder: Any) -> Iterator[tuple[Any, Any]]:
    for key in holder if isinstance(holder, dict) else range(len(holder)) if isinstance(holder, list) else ():
        yield holder, key
        yield from _places(holder[key])
