"""What a capped view costs, against dumping the whole payload and slicing the text.

The payload is a list of small records beside an `isError` flag, already parsed. The baseline is
`yaml.safe_dump(value)[:4000]`; PyYAML's C dumper is given too, though it escapes emoji. Ours is
`readable_view(value, 4000)`. Times are medians, but a dump of 10 MB is run once. The exact view is
timed at 1 MB and 10 MB to show that it is linear.
"""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import yaml

from benchmarks.figure import Figure, median_seconds
from formatters.yaml_view.exact import exact_yaml
from formatters.yaml_view.readable import readable_view

CAP = 4000
KB, MB = 1000, 1000_000


def rows(size: int) -> dict[str, Any]:
    """A result of about `size` bytes as JSON."""

    def row(number: int) -> dict[str, Any]:
        return {
            "id": number,
            "name": f"Customer {number}",
            "email": f"customer{number}@example.com",
            "balance": number * 37 % 100_000 / 100,
            "active": number % 3 > 0,
            "note": f"Order {number * 7} left the warehouse and is due within {number % 9} days",
        }

    count = size // len(json.dumps(row(size // 400)))
    return {"rows": [row(number) for number in range(count)], "isError": False}


def dump_then_slice(value: object, dumper: Any = yaml.SafeDumper) -> str:
    text: str = yaml.dump(value, Dumper=dumper, allow_unicode=True, sort_keys=False)
    return text[:CAP]


def _faster(ours: float, theirs: float) -> str:
    return f"{theirs / ours:,.0f}× faster ({ours * 1000:.1f} ms against {theirs * 1000:,.0f} ms)"


def figures() -> Iterator[Figure]:
    for label, size, repeats, target in (("100 KB", 100 * KB, 5, 20), ("10 MB", 10 * MB, 1, 1000)):
        value = rows(size)
        ours = median_seconds(partial(readable_view, value, CAP), 21)
        baseline = median_seconds(partial(dump_then_slice, value), repeats)
        yield Figure(
            f"Capped view of {label} of rows, against dump-then-slice",
            _faster(ours, baseline),
            f"at least {target:,}×",
            baseline / ours >= target,
        )
        if yaml.__with_libyaml__:
            in_c = median_seconds(partial(dump_then_slice, value, yaml.CSafeDumper), repeats)
            yield Figure(
                f"Capped view of {label} of rows, against the C dumper",
                _faster(ours, in_c),
            )

    small, large = (median_seconds(partial(exact_yaml, rows(n * MB)), 3) for n in (1, 10))
    yield Figure(
        "Exact view of 10 MB of rows, against 1 MB",
        f"{large / small:.1f}× the time ({large * 1000:,.0f} ms against {small * 1000:,.0f} ms)",
        "linear: at most 15×",
        large / small <= 15,
    )
