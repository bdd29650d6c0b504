"""Extra fields that are stored as NumPy columns."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from gtkit.core.extra_fields import ExtraFields, read_named_fields
from gtkit.utils.arrays import Array


def build_column_fields(columns: Mapping[str, Array], missing_value: int | None = None) -> ExtraFields:
    """Expose `columns` as extra fields. Each is converted on first use, with None for `missing_value`."""
    read_field = partial(_convert_column, columns, missing_value)
    return ExtraFields(read_field, read_all=partial(read_named_fields, read_field, list(columns)))


def _convert_column(columns: Mapping[str, Array], missing_value: int | None, name: str) -> list[Any] | None:
    if name not in columns or (is_missing := columns[name] == missing_value).all():
        return None
    return list(np.where(is_missing, np.array(None), columns[name]).tolist())
