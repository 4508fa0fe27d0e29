"""What a function returns, as data. Libraries' types are known by their methods, so that none is imported."""

from collections.abc import Iterable
from typing import Any


def as_data(value: Any) -> object:
    """For a value that Pydantic can't write. Its repr would pass for a result, with rows and digits left out."""
    if hasattr(value, "reset_index"):  # pandas, whose index is data unless it only numbers the rows
        numbered = value.index.names == [None] and value.index.dtype.kind == "i"
        value = value.astype(object).where(value.notna(), None)
        if value.ndim == 1:
            return value.tolist() if numbered else value.to_dict()
        return value.reset_index(drop=numbered).to_dict("records")
    if getattr(getattr(value, "dtype", None), "kind", "") in ("m", "M"):  # NumPy would give a count of nanoseconds
        value = value.astype(str)
    for method in ("to_dicts", "to_pylist", "tolist", "_asdict"):  # Polars, Arrow, NumPy, SQLAlchemy
        if hasattr(value, method):
            return getattr(value, method)()
    if hasattr(value, "keys"):  # sqlite3.Row
        return dict(value)
    if type(value).__str__ is not object.__str__:  # it has a spelling of its own, as an id does
        return str(value)
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"{type(value).__name__} is not data. Return dicts, lists, text, numbers or a Pydantic model")
