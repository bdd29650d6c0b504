"""The terms in which reports describe a geometry."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gtkit.i18n.message import Message


@dataclass(frozen=True)
class GeometryWording:
    """Each geometry's module defines one as `WORDING`."""

    name: Message
    """The singular noun of the geometry, in the matching rule."""
    shape: Message
    """The singular noun for one object's shape, as in "poor outline"."""
    plural: Message
    definition: Message
    """How the similarity of two shapes is computed."""
    similarity: str = "IoU"
    """The abbreviation that replaces "IoU" in the reports."""
    overrides: Mapping[str, Message] = field(default_factory=dict)
    """For each message template that does not suit the geometry, one with the same placeholders or fewer."""

    def override(self, message: Message) -> Message:
        """Return the override of `message`, which must need no values, or else `message` itself."""
        return self.overrides.get(str(message.template), message)
