"""The names of splits: their order, and which of them must have no image in common."""

from collections.abc import Mapping

from gtkit.formats.splits import match_splits

_ROLES = ("train", "trainval", "val", "test")


def get_split_role(name: str) -> str:
    """Return the standard name of the split `name`, such as `val` for `valid` or `val2017`, or else `name`."""
    return next((role for role in _ROLES if match_splits([name], role)), name)


def are_disjoint_by_design(first: str, second: str) -> bool:
    """Return whether the splits `first` and `second` must share no image. VOC's `trainval` holds `train` and `val`."""
    roles = {get_split_role(first), get_split_role(second)}
    return len(roles) == 2 and roles not in ({"trainval", "train"}, {"trainval", "val"})


def drop_union_splits[Value](splits: Mapping[str, Value]) -> dict[str, Value]:
    """Return `splits` in the order train, val, test, and without a `trainval` that repeats two of them."""
    roles = {name: get_split_role(name) for name in splits}
    has_both_parts = {"train", "val"} <= set(roles.values())
    names = [name for name in splits if not (has_both_parts and roles[name] == "trainval")]
    return {name: splits[name] for name in sorted(names, key=lambda name: (*_ROLES, name).index(roles[name]))}
