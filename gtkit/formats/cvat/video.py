"""The frames of a "CVAT for video" export, which lists tracks and leaves the frames implicit."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import pairwise

from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.limits import MAX_FILES, check_limit
from gtkit.formats.context import LoadContext
from gtkit.i18n.message import _
from gtkit.io.filesystem import is_file
from gtkit.io.xml import Element, parse_image_size


@dataclass(frozen=True, slots=True)
class Frame:
    """An image, or a frame of a video, with the elements of its shapes."""

    name: str
    subset: str
    task_id: str
    size: tuple[float, float]
    shapes: list[Element]
    number: int | None = None
    image_element: Element | None = None


@dataclass(frozen=True)
class Task:
    """A task or a job, with its frame range and its tracks."""

    id: str
    subset: str
    size: tuple[float, float]
    frames: range = range(0)
    frame_count: int = 0
    """The stated <size>. A job that covers only some of `frames` has fewer."""
    tracks: list[Element] = field(default_factory=list)


def parse_unsigned_int(text: str | None, name: str, element: Element, file: str) -> int:
    """Parse `text`, the value of `name` in `element` of `file`. Raise `InputError` unless it is an integer >= 0."""
    if not (text and text.strip().isdecimal() and len(text) < 12):
        message = _("'{what}' is {value}.", name, format_value(text)) if text else _("'{what}' is missing.", name)
        raise InputError(
            FindingCode.BAD_NUMBER,
            message,
            _("Write a whole number there."),
            file,
            _("line {number}", element.sourceline),
        )
    return int(text)


def is_outside(shape: Element) -> bool:
    """Return whether `shape` is absent from its frame. A skeleton may state that only on each of its points."""
    if shape.tag == "skeleton" and (points := shape.findall("points")) and all(map(is_outside, points)):
        return True
    return shape.get("outside") == "1"


def read_tasks(root: Element, file: str) -> list[Task]:
    """Read the task or job in the <meta> of `root`, or the tasks of a project, each with its tracks in `file`."""
    elements = [*root.iterfind("meta/task"), *root.iterfind("meta/job"), *root.iterfind("meta/project/tasks/task")]
    tasks = [_read_task(element, root, file) for element in elements]
    tasks_by_id = {task.id: task for task in tasks}
    for track in root.iterfind("track"):
        task_id, subset = track.get("task_id", ""), track.get("subset", "")
        if task_id not in tasks_by_id and len(elements) > 1:
            message = _("The track has task_id {id}, which is not a task of the project.", format_value(task_id))
            raise InputError(
                FindingCode.BAD_RECORD, message, _("Export the file again."), file, _("line {number}", track.sourceline)
            )
        if task_id not in tasks_by_id and not elements:
            tasks.append(tasks_by_id.setdefault(task_id, Task(task_id, subset, _read_size(root, root))))
        tasks_by_id.get(task_id, tasks[0]).tracks.append(track)
    check_limit(
        sum(len(task.frames) for task in tasks),
        MAX_FILES,
        _("The video has {count} frames"),
        _("Export a part of it."),
        file,
    )
    return _apply_frame_offsets(tasks, file)


def read_frames(task: Task, file: str, context: LoadContext) -> tuple[list[Frame], list[int]]:
    """Return the labelled frames of `task`, and the numbers of the frames whose objects `file` does not state.

    If it is ambiguous which frames were labelled, report an error to `context`.
    """
    shapes: dict[int, list[Element]] = defaultdict(list)
    gaps: set[int] = set()
    for track in task.tracks:
        _inline_point_tracks(track)
        numbered_shapes = sorted(_list_numbered_shapes(track, file), key=lambda pair: pair[0])
        for number, shape in numbered_shapes:
            if not is_outside(shape):
                shapes[number].append(shape)
            elif not task.frames:
                shapes.setdefault(number, [])
        for (start, shape), (stop, _next_shape) in pairwise(numbered_shapes):
            if not is_outside(shape) and start in task.frames:
                gaps.update(range(start + task.frames.step, min(stop, task.frames.stop), task.frames.step))
    numbers = {*task.frames, *shapes}
    # A list of images states which frames were labelled.
    has_image_list = context.options.image_set is not None and is_file(context.options.image_set)
    remedy = _("Export the task as 'CVAT for images', or give --image-set a list of the labelled frames.")
    if 0 < task.frame_count < len(task.frames) and not has_image_list:
        if len(shapes) != task.frame_count:
            message = _(
                "The job covers {count:,} of {total:,} frames, and the file does not state which.",
                task.frame_count,
                len(task.frames),
            )
            context.report_error(InputError(FindingCode.MISSING_ANNOTATION, message, remedy, file))
        gaps = numbers - shapes.keys()
    elif gaps and not has_image_list and not (_has_interpolated_shapes(task) and gaps.isdisjoint(shapes)):
        message = _(
            "A track has no shape in the frames {frames}. They were either deleted, or are to be interpolated.",
            format_examples(sorted(gaps)),
        )
        context.report_error(InputError(FindingCode.MISSING_ANNOTATION, message, remedy, file))
    frames = [
        Frame(f"frame_{number:06}", task.subset, task.id, task.size, shapes.get(number, []), number)
        for number in sorted(numbers - gaps)
    ]
    return frames, sorted(gaps)


def _inline_point_tracks(track: Element) -> None:
    """Move the points that older exports keep in a nested track per keypoint into the skeleton of their frame."""
    skeletons = {skeleton.get("frame"): skeleton for skeleton in track.iterfind("skeleton")}
    for point_track in track.findall("track"):
        for point in point_track.findall("points"):
            if (skeleton := skeletons.get(point.get("frame"))) is not None:
                point.set("label", point_track.get("label", ""))
                skeleton.append(point)


def _has_interpolated_shapes(task: Task) -> bool:
    """Return whether tracks list the frames between keyframes. If so, CVAT omits only frames that were deleted."""
    return any(track.find("*[@keyframe='0']") is not None for track in task.tracks)


def _list_numbered_shapes(track: Element, file: str) -> list[tuple[int, Element]]:
    shapes = track.iterfind("*[@frame]")
    return [(parse_unsigned_int(shape.get("frame"), "frame", shape, file), shape) for shape in shapes]


def _read_size(element: Element, root: Element) -> tuple[float, float]:
    paths = ("original_size/width", "original_size/height")
    return parse_image_size(*(element.findtext(path) or root.findtext(f"meta/{path}") for path in paths))


def _read_task(element: Element, root: Element, file: str) -> Task:
    task = Task(element.findtext("id", "").strip(), element.findtext("subset", "").strip(), _read_size(element, root))
    if element.find("stop_frame") is None:
        return task
    start, stop, frame_count = (
        parse_unsigned_int(element.findtext(tag) or "0", tag, element, file)
        for tag in ("start_frame", "stop_frame", "size")
    )
    step = parse_unsigned_int(element.findtext("frame_filter", "").partition("=")[2] or "1", "step", element, file)
    return replace(task, frames=range(start, stop + 1, step or 1), frame_count=frame_count)


def _apply_frame_offsets(tasks: list[Task], file: str) -> list[Task]:
    """Offset the frame ranges. A project numbers frames across the tasks of a subset, but <meta> does not."""
    offsets: dict[str, int] = defaultdict(int)
    shifted_tasks = []
    for task in tasks:
        frames, offset = task.frames, offsets[task.subset]
        if offset and any(number < offset for track in task.tracks for number, _ in _list_numbered_shapes(track, file)):
            return tasks  # each task is numbered on its own
        shifted_tasks.append(replace(task, frames=range(frames.start + offset, frames.stop + offset, frames.step)))
        offsets[task.subset] += frames.start + frames.step * (task.frame_count or len(frames))
    return shifted_tasks
