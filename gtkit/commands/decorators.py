"""Expose the fields of an options class as the keyword parameters of a command's Python function."""

import inspect
import re
import textwrap
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from functools import wraps
from typing import Any, Protocol, overload

from gtkit.commands.input_names import qualify_input_names
from gtkit.commands.result import translate_errors
from gtkit.formats.loading import Input
from gtkit.options.base import Options
from gtkit.options.input import InputOptions
lazy from gtkit.commands.config import build_options

type Inputs = Input | Iterable[Any] | Mapping[str, Input]  # `windows` also takes arrays of labels


class CommandFunction[**P, R](Protocol):
    """The signature that editors see: one or two inputs, then the options `P`."""

    @overload
    def __call__(self, first: Inputs, /, *args: P.args, **options: P.kwargs) -> R: ...
    @overload
    def __call__(self, first: Inputs, second: Inputs | None, /, *args: P.args, **options: P.kwargs) -> R: ...


def expand_options[**P, R](options_class: Callable[P, Options]) -> Callable[[Callable[..., R]], CommandFunction[P, R]]:
    """Replace a function's last parameter, `options`, by a documented keyword per field of `options_class`."""
    make_options: Any = options_class
    option_parameters = inspect.signature(options_class).parameters

    def decorate(function: Callable[..., R]) -> CommandFunction[P, R]:
        @wraps(function)
        def invoke(*inputs: Any, **keywords: Any) -> R:
            option_values = {name: keywords.pop(name) for name in option_parameters if name in keywords}
            # `lang` is validated first, since errors in the other options follow it.
            with translate_errors(InputOptions(lang=option_values.get("lang", InputOptions.lang)).lang):
                options = (
                    make_options(**option_values)
                    if option_values.get("config") is None
                    else build_options(function.__name__, make_options, option_values)
                )
            with translate_errors(options.lang), qualify_input_names(inputs, keywords) as (inputs, keywords):
                return function(*inputs, **keywords, options=options)

        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)  # the result class may come later
        parameters = [*list(signature.parameters.values())[:-1], *option_parameters.values()]
        vars(invoke)["__signature__"] = signature.replace(parameters=parameters)
        invoke.__doc__ = _insert_option_help(function.__doc__ or "", make_options)
        return invoke

    return decorate


def _insert_option_help(docstring: str, options_class: type[Options]) -> str:
    """Insert the help of each option before the "Returns:" section of `docstring`, with keywords in place of flags."""
    keywords = {options_class.get_flag(field.name): f"`{field.name}`" for field in fields(options_class)}
    text = "".join(f"{field.name}: {field.metadata['help']}\n" for field in fields(options_class))
    text = re.sub(r"--[a-z-]+", lambda flag: keywords.get(flag[0], flag[0]), text)
    before, heading, after = docstring.partition("Returns:")
    return f"{before}Keyword Args:\n{textwrap.indent(text, '    ')}\n{heading}{after}"
