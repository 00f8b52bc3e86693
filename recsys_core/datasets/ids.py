"""Ids are text: `007`, `7` and `NA` are three."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.errors import TailscopeError
from recsys_core.text import listed

_WHOLE_FLOAT = r"^(-?\d+)\.0+$"


def tidy(values: pa.Array) -> pa.Array:
    values = pc.utf8_trim_whitespace(values)
    beyond_ascii = pc.invert(pc.string_is_ascii(values))
    composed = [
        unicodedata.normalize("NFC", text).replace("\xa0", " ") for text in values.filter(beyond_ascii).to_pylist()
    ]
    return pc.replace_with_mask(values, beyond_ascii, pa.array(composed, values.type)) if composed else values


def without_float_endings(ids: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(ids, _WHOLE_FLOAT, r"\1")


def saved_as_floats(ids: pa.Array) -> bool:
    """Whether a tool wrote a column of whole numbers as 17850.0, as pandas does when some are missing."""
    if not pc.any(pc.ends_with(ids, ".0")).as_py() or pc.any(pc.match_substring_regex(ids, r"\.\d*[1-9]")).as_py():
        return False
    return not pc.any(pc.match_substring_regex(ids, r"^-?\d+$")).as_py()


def match_ids(texts: pa.Array, ids: pa.Array) -> np.ndarray:
    """The position of each text among `ids`, or -1. `7.0` finds `7` unless it is an id itself."""
    texts = tidy(pc.fill_null(texts.cast(ids.type), ""))
    found = _positions(texts, ids)
    return np.where(found < 0, _positions(without_float_endings(texts), ids), found) if (found < 0).any() else found


def _positions(texts: pa.Array, ids: pa.Array) -> np.ndarray:
    # For one text, a scan is far quicker than hashing every id.
    if len(texts) == 1:
        return np.array([pc.index(ids, texts[0]).as_py()], dtype=np.int32)
    return np.asarray(pc.fill_null(pc.index_in(texts, ids), -1).to_numpy(zero_copy_only=False))


def label_key(label: str) -> str:
    """`Drama`, `drama.` and the same in full-width letters are one label."""
    return unicodedata.normalize("NFKC", label).casefold().strip().rstrip(".")


def event_code(types: list[str], name: str) -> int:
    keys = [label_key(event) for event in types]
    if label_key(name) not in keys:
        others = f"The types are {listed(types)}." if types else "Name the column of event types: --event."
        raise TailscopeError(f"No event is of the type {name!r}. {others}")
    return keys.index(label_key(name))
