"""Propose the value of --rename-images that joins two sets with no image in common."""

import re
from collections.abc import Iterable, Iterator, Sequence

from gtkit.core.annotation_set import ImageCatalog
from gtkit.core.diagnostics import format_option
from gtkit.formats.class_names import is_numbered
from gtkit.i18n.message import NO_MESSAGE, Message, _, join_messages
from gtkit.options.image_renaming import RenameRule
from gtkit.utils.normalization import normalize_id, split_path, strip_image_extension

_LAST_NUMBER = re.compile(r"(.*\D|)(\d{1,18})(\D*)")
_SEPARATOR = re.compile(r"[\W_]")
# Each pattern is tried in these contexts, from the simplest. None has `$` or `!`, which a shell would expand.
_ANCHORS = (("", ""), ("^", ""), ("", r"(?=\.[A-Za-z]+\Z|\Z)"), ("^(?:.*/)?", r"(?=\.[A-Za-z]+\Z|\Z)"))


def propose_renaming(reference: ImageCatalog, other: ImageCatalog) -> Message:
    """Return the sentences to append to a remedy that give --rename-images for `reference` and `other`, if any fits."""
    if not len(reference) or not len(other) or (other.names is None and reference.ids and is_numbered(other)):
        return NO_MESSAGE
    names = reference.identifiers, other.identifiers
    reference_stems, other_stems = (list(map(_get_stem, catalog_names)) for catalog_names in names)
    options = {
        offset: format_option("--rename-images", text)
        for offset in (0, -1, 1)
        if (text := _find_rule(_generate_number_rules(other_stems, reference_stems, offset), *names))
    }
    if not options:
        rules = [*_generate_affix_rules(other_stems, reference_stems)]
        text = _find_rule([*rules, *_generate_affix_rules(reference_stems, other_stems)], *names)
        options = {0: format_option("--rename-images", text)} if text else {}
    templates = {
        0: _("If these are the same images, {option} joins them."),
        -1: _("If they are the same frames, numbered from 1 here and from 0 in the first set, {option} joins them."),
        1: _("If they are the same frames, numbered from 0 here and from 1 in the first set, {option} joins them."),
    }
    return join_messages("", (" " + templates[offset].format(option) for offset, option in options.items()))


def _get_stem(name: str) -> str:
    return strip_image_extension(split_path(name)[-1])


def _find_rule(rules: Iterable[tuple[str, str]], *name_lists: Sequence[str]) -> str | None:
    """Return the first of `rules`, as option text, after which one of the two `name_lists` includes the other."""
    for pattern, replacement in rules:
        for start, end in _ANCHORS:
            text = f"{start}{pattern}{end}={replacement}"
            if (rule := RenameRule.parse(text)) is None:
                continue
            stems = [{normalize_id(_get_stem(rule.apply(name))) for name in names} for names in name_lists]
            counts = list(map(len, name_lists))
            if list(map(len, stems)) == counts and len(stems[0] & stems[1]) == min(counts):
                return text
    return None


def _generate_number_rules(sources: list[str], targets: list[str], offset: int) -> Iterator[tuple[str, str]]:
    """Yield the rule that maps the stems `sources` to `targets` if each list differs only in a number."""
    source_parts, target_parts = _split_numbers(sources), _split_numbers(targets)
    if not source_parts or not target_parts or (source_parts[:2] == target_parts[:2] and offset):
        return
    (source_prefix, source_suffix, source_numbers), (prefix, suffix, numbers) = source_parts, target_parts
    source_start, target_start = (min(map(int, values)) for values in (source_numbers, numbers))
    if offset and not (target_start == 0 < source_start if offset < 0 else source_start == 0 < target_start):
        return
    width = min(map(len, numbers))
    is_verbatim = not offset and not set(source_numbers).isdisjoint(numbers) and width == min(map(len, source_numbers))
    field = r"\g<1>" if is_verbatim else "{1" + (f"{offset:+}" if offset else "") + f":{width}" * (width > 1) + "}"
    yield rf"{_escape(source_prefix)}(\d+){_escape(source_suffix)}", prefix + field + suffix


def _split_numbers(stems: list[str]) -> tuple[str, str, list[str]] | None:
    """Return the common prefix, the common suffix and the numbers of `stems`, if only their last number varies."""
    matches = list(filter(None, map(_LAST_NUMBER.fullmatch, stems)))
    if len(matches) < len(stems) or len({(match[1], match[3]) for match in matches}) > 1:
        return None
    return matches[0][1], matches[0][3], [match[2] for match in matches]


def _generate_affix_rules(sources: list[str], targets: list[str]) -> Iterator[tuple[str, str]]:
    """Yield the rules that replace the common prefix or suffix of the stems `sources` by that of `targets`."""
    (source_prefix, source_suffix), (prefix, suffix) = _find_affixes(sources), _find_affixes(targets)
    for old, new in ((source_prefix, prefix), (source_suffix, suffix)):
        if old and old != new:
            yield from ((_escape(old), replacement) for replacement in dict.fromkeys(["", new]))
    if source_prefix and source_suffix:
        yield f"{_escape(source_prefix)}(.+){_escape(source_suffix)}", rf"{prefix}\g<1>{suffix}"


def _find_affixes(stems: list[str]) -> tuple[str, str]:
    """Return the common prefix and suffix of `stems`, each cut at a separator."""
    return _find_prefix(stems), _find_prefix([stem[::-1] for stem in stems])[::-1]


def _find_prefix(texts: list[str]) -> str:
    first, last = min(texts), max(texts)  # what these two share, all share
    ends = (match.end() for match in _SEPARATOR.finditer(first))
    return first[: max((end for end in ends if last.startswith(first[:end])), default=0)]


def _escape(text: str) -> str:
    """As `re.escape`, but without escaping `-` and spaces, for readability."""
    return re.sub(r"([][.^$*+?{}()|])", r"\\\1", text)
