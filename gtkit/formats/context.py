"""The input that a reader is given, and its policy for invalid records."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from gtkit.core.diagnostics import Finding, InputError
from gtkit.core.source import Source, to_display_path
from gtkit.core.types import PathLike
from gtkit.options.input import InputOptions

Role = Literal["labels", "predictions", "attributes"]


@dataclass(frozen=True)
class LoadContext:
    """The path, options and role of one input, and the findings from loading it."""

    path: Path
    """The file, directory or zip that was given."""
    options: InputOptions
    role: Role | None = None
    lenient: bool = False
    findings: list[Finding] = field(default_factory=list)
    truth_source: Source | None = None
    """For predictions, the source of their truth, whose `keypoint_shape` applies to them too."""
    truth_classes: Sequence[str] = ()
    """For predictions, the classes of a truth without boxes, after which score columns may be named."""

    @property
    def image_set(self) -> PathLike | None:
        """The value of --image-set, which does not apply to reading predictions."""
        return None if self.role == "predictions" else self.options.image_set

    @property
    def reads_keypoints(self) -> bool:
        """Whether keypoints may be used. Any command may receive a set that was loaded without a role."""
        return self.role is None or self.options.uses_keypoints

    def report_error(self, error: InputError) -> None:
        """Raise `error`, or if `lenient` record it as a finding. The caller must then skip the record."""
        if not self.lenient:
            raise error
        file = Path(error.finding.file)
        relative_path = file.relative_to(self.path) if file.is_relative_to(self.path) else Path(file.name)
        self.findings.append(replace(error.finding, file=(to_display_path(self.path) / relative_path).as_posix()))

    def map_valid[Item, Value](self, read_item: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        """Return `read_item(item)` for each of `items`, passing any `InputError` to `report_error`."""
        values = []
        for item in items:
            try:
                values.append(read_item(item))
            except InputError as error:
                self.report_error(error)
        return values
