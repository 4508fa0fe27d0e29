"""What a function returns, as data. Libraries' types are known by their methods, so that none is imported."""

from collections.abc import Iterable
from typing import Any


def as_data(value: Any) -> object:
    """For a value that Pydantic can't write. Its repr would pass for a result, with rows and digits left out."""
    if len(names := list(getattr(value, "keys", tuple)())) > len(set(names)):
        raise TypeError(f"a {type(value).__name__} has two columns or labels of one name. Rename one")
    if hasattr(value, "reset_index"):  # pandas, whose index is data unless it only numbers the rows
        numbered = value.index.names == [None] and list(value.index) == list(range(len(value)))
        value = value.astype(object).where(value.notna(), None)
        if value.ndim == 1:
            return value.tolist() if numbered else value.to_dict()
        return value.reset_index(drop=numbered).to_dict("records")
    if getattr(getattr(value, "dtype", None), "kind", "") in ("m", "M"):  # NumPy would give a count of nanoseconds
        value = value.astype(str)
    for method in ("to_dicts", "to_pylist", "tolist", "_asdict"):  # Polars, Arrow, NumPy, SQLAlchemy
        if hasattr(value, method):
            return getattr(value, method)()
    if names:  # sqlite3.Row
        return dict(value)
    is_spelled = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])  # as an id is
    if is_spelled and not (hasattr(value, "__getitem__") and "\n" in str(value)):  # a table prints only some rows
        return str(value)
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"{type(value).__name__} is not data. Return dicts, lists, text, numbers or a Pydantic model")
