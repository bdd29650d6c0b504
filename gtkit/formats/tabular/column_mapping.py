"""Map the column names in a table's header to roles, such as image, class and score."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from gtkit.core.diagnostics import InputError, format_examples, format_value
from gtkit.core.finding_codes import FindingCode
from gtkit.core.types import BoxFormat
from gtkit.i18n.message import Message, _
from gtkit.options.input import InputOptions, parse_pairs
from gtkit.utils.normalization import to_alphanumeric_key

_SPELLINGS_BY_ROLE = {
    "image": "image img imagen frame frameid framenumber frameindex frameidx frameno picture photo foto",
    "file": "filename filenames file imagename imagefile imagefilename imagepath imgname imgpath filepath path archivo "
    "fichero nombredeimagen nombreimagen nombredearchivo nombredelarchivo",
    "image_id": "imageid imgid",
    "class": "class label category classname labelname categoryname predictedclass predictedlabel predclass predlabel "
    "clase etiqueta categoria",
    "class_id": "classid categoryid labelid cls",
    "score": "score confidence conf probability prob proba margin decisionfunction confidencescore detectionscore "
    "levelweight scores confidences probs predscore detscore confscore predconf predprob predproba yscore yprob "
    "yproba ypredproba ypredprob predictedprob predictedproba predictedprobability "
    "puntuacion puntaje confianza niveldeconfianza certeza probabilidad",
    "verdict": "verdict prediction predicted pred ypred decision detected accepted positive ispositive veredicto "
    "prediccion detectado",
    "left": "x xmin x1 left minx xtl startx",
    "top": "y ymin y1 top miny ytl starty",
    "right": "xmax x2 right maxx xbr endx",
    "bottom": "ymax y2 bottom maxy ybr endy",
    "centre_x": "cx xc xcenter centerx xcentre centrex",
    "centre_y": "cy yc ycenter centery ycentre centrey",
    "width": "w ancho anchura",
    "height": "h alto altura",
    "wide": "width",
    "high": "height",
    "box": "bbox box boxes window rect roi",
    "image_width": "imagewidth imgwidth imgw imagew",
    "image_height": "imageheight imgheight imgh imageh",
    "difficult": "difficult ignore dificil",
    "crowd": "iscrowd crowd isgroupof",
}
GROUP_ROLES = {
    "split": re.compile(r"(data|dataset|image)?(split|subset|set|partition)|conjunto|particion"),
    "video": re.compile(
        r"(video|vid|clip|seq|sequence|scene|camera|cam|folder|dir|directory"
        r"|task|document|page|slice|recording|drive|patient|study|series)(id|name|file|path|no|number)?"
    ),
    "model": re.compile(
        r"(model|modelo|run|epoch|checkpoint|ckpt|weights|experiment|method|detector|classifier|network|algorithm"
        r"|arch|architecture|backbone|variant)(id|name|version|type)?"
    ),
    "annotator": re.compile(r"(annotator|anotador|rater|reader|rad|labell?er|worker|user|reviewer|version)(id|name)?"),
}
"""Name patterns of columns that may distinguish images or sets. Each match is read, for use or for validation."""
KEY_PART_ROLE = "key"
CLASS_SCORE_ROLE = "class_score"
_LABEL_SUFFIX = r"(label|class|category|clase|etiqueta|y|value)?(s|names?)?(id|idx|index)?"
_TRUTH_COLUMN = re.compile(
    rf"(y|label|class|clase|etiqueta)?(true|truth|groundtruth|gt|actual|real|expected|target|gold|verdadera){_LABEL_SUFFIX}"
    r"|y(test|val)"
)
_PREDICTION_COLUMN = re.compile(
    rf"(y|label|class|clase|etiqueta|model)?(pred|predict|predicted|prediction|hat|prediccion|predicha){_LABEL_SUFFIX}"
)
_ID_COLUMN = re.compile(r"(?i:id|id_code|\w+_id)|[A-Za-z]+I[dD]")
_SHORT_CLASS_COLUMN = re.compile(r"(prob|score)[ _.-][a-z]|p[ _.-]red", re.IGNORECASE)  # not `proba` or `pred`
_SCORE_WORD = r"(p|proba?|probability|score|conf|confidence|logit)s?"
_CLASS_COLUMN = re.compile(
    rf"(?:(?:y|pred)_)?{_SCORE_WORD}(?:[ _.:(\[-]+(?:class[ _]?)?|(?=\d))(.+?)[)\]]?|(.+?)[ _.-]{_SCORE_WORD}",
    re.IGNORECASE,
)
_ROLE_BY_SPELLING = {spelling: role for role, spellings in _SPELLINGS_BY_ROLE.items() for spelling in spellings.split()}
_BOX_PREFIX = re.compile(r"^(bbox|box|window|win|rect)(?=.)")
_UNIT_SUFFIX = re.compile(r"\s*[(\[](px|pixels?)[)\]]\s*$", re.IGNORECASE)
_ROLES_BY_BOX_FORMAT: dict[BoxFormat, tuple[str, ...]] = {
    "xyxy": ("left", "top", "right", "bottom"),
    "xywh": ("left", "top", "width", "height"),
    "cxcywh": ("centre_x", "centre_y", "width", "height"),
}
_BOX_ROLES = {role for roles in _ROLES_BY_BOX_FORMAT.values() for role in roles}
_ZERO_BASED_CORNER_ROLES = {"x0": "left", "y0": "top", "x1": "right", "y1": "bottom"}
POSSIBLE_CLASS_COLUMN = re.compile(r"name|tag|object|species|kind|.*type|object(class|name|label|category)")
_OPTION_ROLES = "image, class, truth, score, verdict, x, y, w, h, xmin, ymin, xmax, ymax, cx, cy, box, difficult, split"
IMAGE_ROLES = ("file", "image", "image_id")


@dataclass(frozen=True)
class Header:
    """A table's column names, and the roles that they are mapped to."""

    column_names: Sequence[str]
    columns: dict[str, int]
    """The column index of each role that is read."""
    box_format: BoxFormat | None = None

    @property
    def box_roles(self) -> tuple[str, ...]:
        """The roles of the four box coordinates. Empty unless each coordinate has its own column."""
        return _ROLES_BY_BOX_FORMAT[self.box_format] if self.box_format and "box" not in self.columns else ()

    @property
    def numeric_roles(self) -> list[str]:
        return [
            role for role in self.columns if role in (*self.box_roles, "score") or role.startswith(CLASS_SCORE_ROLE)
        ]

    @property
    def unread_names(self) -> list[str]:
        mapped = set(self.names_by_role.values())
        return [column_name for column_name in self.column_names if column_name.strip() and column_name not in mapped]

    @property
    def names_by_role(self) -> dict[str, str]:
        """The name of the column in each role, without those that are read only to be checked."""
        return {
            role: self.column_names[index]
            for role, index in self.columns.items()
            if role == "split" or role.partition(" ")[0] not in GROUP_ROLES
        }


def infer_column_role(column_name: str) -> str | None:
    """Return the role that `column_name` conventionally has, or None."""
    if _SHORT_CLASS_COLUMN.fullmatch(column_name):
        return None
    spelling = to_alphanumeric_key(_UNIT_SUFFIX.sub("", column_name[:200]))
    unprefixed_role = _ROLE_BY_SPELLING.get(_BOX_PREFIX.sub("", spelling))
    # A bare "width" may be the image's; "box_width" is not.
    return _ROLE_BY_SPELLING.get(spelling) or {"wide": "width", "high": "height"}.get(
        unprefixed_role or "", unprefixed_role
    )


def is_truth_column(column_name: str) -> bool:
    """Return whether `column_name` conventionally holds true labels, as `y_true` does."""
    return _TRUTH_COLUMN.fullmatch(to_alphanumeric_key(column_name[:200])) is not None


def is_prediction_column(column_name: str) -> bool:
    """Return whether `column_name` conventionally holds predicted labels, as `y_pred` does."""
    key = to_alphanumeric_key(column_name[:200])
    return _PREDICTION_COLUMN.fullmatch(key) is not None and not _SHORT_CLASS_COLUMN.fullmatch(column_name)


def _is_id_column(column_name: str) -> bool:
    """Return whether `column_name` is that of the key of a Kaggle table, such as `id` or `PassengerId`."""
    has_role = infer_column_role(column_name) or is_truth_column(column_name) or is_prediction_column(column_name)
    return not has_role and _ID_COLUMN.fullmatch(column_name[:200]) is not None


def split_class_column(column_name: str) -> tuple[str, str] | None:
    """Split a `column_name` such as `prob_cat` into its word for a score and its class, or return None."""
    match = None if infer_column_role(column_name) else _CLASS_COLUMN.fullmatch(column_name.strip()[:200])
    return match and ((match[1] or match[4]).lower(), match[2] or match[3])


@dataclass(frozen=True)
class ColumnMapper:
    """Maps column names to roles, by convention and by --column."""

    stated_roles: Mapping[str, str] = field(default_factory=dict)
    """The roles that --column assigns, in option order, by the alphanumeric key of the column name."""
    min_known_columns: int = 2
    """The number of recognized column names that a row needs to be a header."""

    @staticmethod
    def from_options(options: InputOptions) -> ColumnMapper:
        """Build a mapper from `options.columns`. Raise `InputError` for an unknown role."""
        stated_roles = {}
        for role_name, column_name in parse_pairs(options.columns):
            role = role_name if role_name in ("none", "split", "truth") else infer_column_role(role_name)
            if role is None:
                message = _("--column names the unknown role {role}.", format_value(role_name))
                raise InputError(
                    FindingCode.BAD_OPTION, message, _("Give ROLE=NAME, where ROLE is {roles} or none.", _OPTION_ROLES)
                )
            stated_roles[to_alphanumeric_key(column_name) or column_name] = {"wide": "width", "high": "height"}.get(
                role, role
            )
        return ColumnMapper(stated_roles)

    def get_stated_role(self, column_name: str) -> str | None:
        """Return the role that --column assigns to `column_name`, or None."""
        return (
            self.stated_roles.get(to_alphanumeric_key(column_name) or column_name.strip())
            if self.stated_roles
            else None
        )

    def count_roles(self, row: Sequence[str]) -> int:
        """Count the distinct roles that the cells of `row` name. The header is the row with the most."""
        role_by_cell = {cell: self.get_stated_role(cell) or infer_column_role(cell) for cell in set(row)}
        roles = set(role_by_cell.values()) - {None}
        if len(roles) > 1:
            return len(roles)
        # Labels without boxes: `y_true,y_pred`, or an image column and columns of any name.
        cells = [cell for cell in row if cell.strip()]
        if len(cells) > 1 and not {*map(infer_column_role, cells)}.isdisjoint(IMAGE_ROLES):
            return 2
        if len(cells) > 1 and _is_id_column(cells[0]) and (cells[2:] or cells[1][0].isalpha()):
            return 2
        tests = is_truth_column, is_prediction_column, split_class_column
        unmapped = [cell for cell, role in role_by_cell.items() if not role]
        return min(len(roles) + sum(any(map(test, unmapped)) for test in tests), 2)

    def assign_label_roles(
        self, column_names: Sequence[str], *, is_truth: bool, truth_column: str | None = None
    ) -> ColumnMapper:
        """Return a mapper that reads the true labels (if `is_truth`) or the predicted labels as the class.

        It differs from this one only for a table whose `column_names` have no box. For predictions, `truth_column`
        names the label column of their truth, which a Kaggle submission repeats. It is None if the truth has boxes.
        """
        roles = self.assign_roles(column_names)
        if "box" in roles or not _BOX_ROLES.isdisjoint(set(roles) - {"width", "height"}):
            return replace(
                self,
                stated_roles={
                    key: "class" if role == "truth" and is_truth else role for key, role in self.stated_roles.items()
                },
            )
        unstated = [name for name in column_names if not self.get_stated_role(name)]
        key = next(filter(str.strip, column_names), "")
        is_label_table = is_truth or truth_column is not None  # beside boxes, an id may be an object's
        if is_label_table and set(roles).isdisjoint(IMAGE_ROLES) and key in unstated and _is_id_column(key):
            mapper = replace(self, stated_roles={**self.stated_roles, to_alphanumeric_key(key): "image"})
            return mapper.assign_label_roles(column_names, is_truth=is_truth, truth_column=truth_column)
        names = [name for name in column_names if is_truth and self.get_stated_role(name) == "truth"]
        if not names and "class" not in self.stated_roles.values():
            is_candidate = is_truth_column if is_truth else is_prediction_column
            names = [name for name in unstated if is_candidate(name) and infer_column_role(name) != "verdict"]
            if is_truth and not names and "class" not in roles:
                names = [name for name in unstated if to_alphanumeric_key(name) in ("labels", "classes", "tags")]
            other_names = [
                name for name, role in zip(column_names, roles, strict=True) if name.strip() and role not in IMAGE_ROLES
            ]
            if not names and len(other_names) == 1 and other_names[0] in unstated:
                is_class = not infer_column_role(name := other_names[0]) and (is_truth or name == truth_column)
                names = [name] * (is_class and not (is_truth and split_class_column(name)))
        if not names:
            return self
        answer_roles = ("class", "class_id", "score", "verdict") if is_truth else ("class",)
        new_roles = {name: "none" for name, role in zip(column_names, roles, strict=True) if role in answer_roles}
        new_roles[min(names, key=len)] = "class"  # `true_label` rather than `true_label_idx`
        keyed_roles = {to_alphanumeric_key(name) or name: role for name, role in new_roles.items()}
        return replace(self, stated_roles={**self.stated_roles, **keyed_roles})

    def map_columns(self, column_names: Sequence[str], path: Path, location: str) -> Header:
        """Assign a role to each of `column_names` that has one.

        Raise `InputError` for `path` and `location` if a role repeats, the image column is missing, or the box is
        incomplete.
        """

        def make_header_error(message: Message, remedy: Message) -> InputError:
            return InputError(FindingCode.BAD_HEADER, message, remedy, path, location)

        columns: dict[str, int] = {}
        roles = self._number_key_parts(column_names, self.assign_roles(column_names))
        for column_index, role in sorted(enumerate(roles), key=lambda entry: entry[1] or ""):
            if role and columns.setdefault(role, column_index) != column_index:
                first_name = format_value(column_names[columns[role]])
                second_name = format_value(column_names[column_index])
                remedy = _(
                    "Remove one, or give --column none=NAME for the one that should not be read as {role}.", role
                )
                if role in IMAGE_ROLES:
                    remedy += _(" If together they name the image, give --column image=NAME for each.")
                raise make_header_error(
                    _("The columns {first} and {second} have the same role.", first_name, second_name), remedy
                )
        if columns.keys().isdisjoint(IMAGE_ROLES):
            remedy = _("Name one column 'image', or give --column image=NAME.")
            raise make_header_error(
                _("No column names the image among {columns}.", format_examples(column_names, 12)), remedy
            )
        has_corners = columns.keys() >= set(_ROLES_BY_BOX_FORMAT["xyxy"]) or (
            "box" in columns and columns.keys().isdisjoint({"left", "centre_x"})
        )
        for ambiguous_role, dimension in (("wide", "width"), ("high", "height")):
            if ambiguous_role in columns:
                columns.setdefault(
                    f"image_{dimension}" if has_corners or dimension in columns else dimension,
                    columns.pop(ambiguous_role),
                )
        box_format = next((name for name, roles in _ROLES_BY_BOX_FORMAT.items() if columns.keys() >= set(roles)), None)
        if box_format is None and "box" not in columns and columns.keys() & (_BOX_ROLES - {"width", "height"}):
            remedy = _(
                "Give four columns: x, y, w, h; or xmin, ymin, xmax, ymax; or cx, cy, w, h. --column maps others."
            )
            raise make_header_error(
                _("The columns {columns} do not define a complete box.", format_examples(column_names, 12)), remedy
            )
        unused = {*_BOX_ROLES, "box"} - set(_ROLES_BY_BOX_FORMAT[box_format] if box_format else ["box"])
        columns = {role: index for role, index in columns.items() if role not in unused}
        columns |= self._find_class_column(column_names, columns)
        columns |= self.find_group_columns(column_names, columns)
        return Header(column_names, columns, box_format or ("xywh" if "box" in columns else None))

    def _number_key_parts(self, column_names: Sequence[str], roles: list[str | None]) -> list[str | None]:
        """Number the columns that --column assigns to the image, so that all but the first become key parts."""
        order = {key: index for index, key in enumerate(self.stated_roles)}
        parts = sorted(
            (order[to_alphanumeric_key(column_name) or column_name.strip()], index)
            for index, column_name in enumerate(column_names)
            if self.get_stated_role(column_name) in IMAGE_ROLES
        )
        new_roles = {
            index: f"{KEY_PART_ROLE} {number:03}" if number else "file" for number, (_order, index) in enumerate(parts)
        }
        return [new_roles.get(index, role) for index, role in enumerate(roles)] if len(parts) > 1 else roles

    def find_group_columns(self, column_names: Sequence[str], columns: Mapping[str, int]) -> dict[str, int]:
        """Return the unmapped columns that match `GROUP_ROLES`. Only the first split column is included."""
        group_columns: dict[str, int] = {}
        for index, column_name in enumerate(column_names):
            kind = next(
                (
                    kind
                    for kind, pattern in GROUP_ROLES.items()
                    if pattern.fullmatch(to_alphanumeric_key(column_name[:200]))
                ),
                None,
            )
            if kind and kind not in columns and index not in columns.values() and not self.get_stated_role(column_name):
                group_columns.setdefault(kind if kind == "split" else f"{kind} {index}", index)
        return group_columns

    def assign_roles(self, column_names: Sequence[str]) -> list[str | None]:
        """Return the role of each column. A role that --column assigns is not inferred for any other column."""
        stated_roles = [self.get_stated_role(column_name) for column_name in column_names]
        spellings = [to_alphanumeric_key(column_name) for column_name in column_names]
        corner_roles = (
            _ZERO_BASED_CORNER_ROLES
            if set(spellings) >= _ZERO_BASED_CORNER_ROLES.keys() and "x2" not in spellings
            else {}
        )
        reserved_roles = {*stated_roles, *(IMAGE_ROLES if set(stated_roles) & set(IMAGE_ROLES) else ())}
        inferred_roles = [
            corner_roles.get(spelling) or infer_column_role(column_name)
            for column_name, spelling in zip(column_names, spellings, strict=True)
        ]
        roles = [
            stated_role or (None if role in reserved_roles else role)
            for stated_role, role in zip(stated_roles, inferred_roles, strict=True)
        ]
        return [None if role == "none" else role for role in roles]

    def _find_class_column(self, column_names: Sequence[str], columns: Mapping[str, int]) -> dict[str, int]:
        """Map a generic column name, such as `cell_type`, to the class if the table otherwise has only boxes."""
        unmapped = {
            index: to_alphanumeric_key(column_name)
            for index, column_name in enumerate(column_names)
            if index not in columns.values() and not self.get_stated_role(column_name)
        }
        if "class" in columns:
            name_indices = [index for index, spelling in unmapped.items() if spelling == "name"]
            return {"name": name_indices[0]} if name_indices else {}
        candidates = [index for index, spelling in unmapped.items() if POSSIBLE_CLASS_COLUMN.fullmatch(spelling)]
        has_only_boxes = columns.keys().isdisjoint({"class_id", "score", "verdict"})
        return {"class": candidates[0]} if has_only_boxes and len(candidates) == 1 else {}
