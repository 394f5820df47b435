"""Convert pandas and numpy values to lists and dicts, without importing either library."""

import sys
from collections.abc import Callable
from typing import Any, Final

# The agent waits for the copy, and one image or embedding table has millions of cells.
MOST_CELLS: Final = 20_000

_Mark = Callable[[int, str], str]


def is_tabular(value: object) -> bool:
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if numpy is None:
        return False
    if pandas is not None and (value is pandas.NA or value is pandas.NaT):
        return True
    kinds = (numpy.ndarray, numpy.generic)
    return isinstance(value, kinds) or (
        pandas is not None and isinstance(value, (pandas.DataFrame, pandas.Series, pandas.Index))
    )


def as_plain(value: Any, mark: _Mark) -> Any:
    """Convert the outer level. The cells may still be any value."""
    numpy = sys.modules["numpy"]
    if isinstance(value, numpy.datetime64 | numpy.timedelta64):
        return None if numpy.isnat(value) else str(value)
    if isinstance(value, numpy.generic):
        return float(value) if isinstance(value, numpy.floating) else value.item()
    if isinstance(value, numpy.ndarray):
        # A row of a matrix is a matrix again.
        array = numpy.asarray(value) if isinstance(value, numpy.matrix) else value
        return _array(array, MOST_CELLS, mark)
    pandas = sys.modules["pandas"]
    if isinstance(value, pandas.DataFrame):
        return _rows(value, mark)
    if isinstance(value, pandas.Series) and _has_labels(value):
        return _rows(value.to_frame("value" if value.name is None else value.name), mark)
    if isinstance(value, pandas.Series | pandas.Index):
        return _marked(
            value.take(range(min(len(value), MOST_CELLS))).tolist(), len(value), "items", mark
        )
    return None


def _array(array: Any, cells: int, mark: _Mark) -> Any:
    is_time = array.dtype.kind in "Mm"  # `tolist` would give bare nanoseconds
    if array.ndim == 0:
        return array[()] if is_time else array.tolist()
    kept = array[: max(1, cells // max(1, array[:1].size))]
    if array.ndim > 1:
        rows = [_array(row, cells, mark) for row in kept]
        return _marked(rows, len(array), "rows", mark)
    return _marked(list(kept) if is_time else kept.tolist(), len(array), "items", mark)


def _rows(frame: Any, mark: _Mark) -> list[Any]:
    width = len(frame.columns)
    kept = frame.iloc[: max(1, MOST_CELLS // max(1, width)), :MOST_CELLS]
    if _has_labels(kept):
        kept = kept.reset_index(allow_duplicates=True)
    names: dict[str, None] = {}
    for column in kept.columns:
        name = str(column)
        while name in names:
            name += "'"
        names[name] = None
    rows = [dict(zip(names, row, strict=True)) for row in kept.itertuples(index=False, name=None)]
    if rows and width > MOST_CELLS:
        rows[0]["..."] = mark(width - MOST_CELLS, "columns")
    return _marked(rows, len(frame), "rows", mark)


def _has_labels(table: Any) -> bool:
    """Whether the index says more than each row's position."""
    index = table.index
    return index.name is not None or not index.equals(sys.modules["pandas"].RangeIndex(len(index)))


def _marked(kept: list[Any], total: int, unit: str, mark: _Mark) -> list[Any]:
    return [*kept, mark(total - len(kept), unit)] if total > len(kept) else kept
