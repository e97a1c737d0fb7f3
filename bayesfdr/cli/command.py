"""What every command shares: groups of options, and one clear message for whatever goes wrong."""

import dataclasses
import functools
import inspect
import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any, NoReturn

import typer
from typer.core import TyperCommand

from bayesfdr.cli.console import say
from bayesfdr.errors import BayesFDRError, BayesFDRWarning


class StrictCommand(TyperCommand):
    """A command that refuses an option given twice, where the parser would keep the last value in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not option.multiple:
                hint = " Give further columns as --covariate." if option.name == "block" else ""
                ctx.fail(f"{option.opts[0]} is given {times} times, but takes one value.{hint}")
        return super().parse_args(ctx, args)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Make a function into a command.

    A parameter whose type is a dataclass stands for all the fields of that class, each an option. Our own
    errors, the system's and Ctrl-C end in one message and a non-zero exit.
    """
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for parameter in inspect.signature(function).parameters.values():
        if isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation):
            groups[parameter.name] = parameter.annotation
            parameters += inspect.signature(parameter.annotation).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(function)
    def guarded(**options: Any) -> None:
        try:
            # Our warnings are part of the output, whatever Python was told to do with others.
            with warnings.catch_warnings(action="default", category=BayesFDRWarning):
                warnings.showwarning = functools.partial(_show_warning, warnings.showwarning)
                for name, group in groups.items():
                    own = {field.name: options.pop(field.name) for field in dataclasses.fields(group)}
                    options[name] = group(**own)
                function(**options)
        except BayesFDRError as error:
            _fail(str(error))
        except BrokenPipeError:
            raise  # typer ends quietly when the reader of a pipe has gone
        except OSError as error:
            _fail(f"{error.filename}: {error.strerror}" if error.filename and error.strerror else str(error))
        except MemoryError:
            _fail("Out of memory. Use fewer resamples or a larger machine.")
        except KeyboardInterrupt:
            say("Interrupted.")
            raise typer.Exit(130) from None

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    guarded.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    guarded.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return guarded


def _fail(message: str) -> NoReturn:
    say(f"Error: {message}")
    raise typer.Exit(1)


def _show_warning(usual: Callable, message: Warning | str, category: type[Warning], *where: Any) -> None:
    if issubclass(category, BayesFDRWarning):
        say(f"Warning: {message}")
    else:
        usual(message, category, *where)
