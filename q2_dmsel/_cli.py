"""The `dmsel` command, built from the actions' own signatures and docstrings."""

import signal
import sys
import warnings
from contextlib import suppress
from typing import Any

import click

import q2_dmsel

from ._errors import InputError, UnsettledWarning
from ._signature import REQUIRED, Action, File, Option, PythonOnly


class _Value(click.ParamType):
    """Reads text as the first form of the option that fits it. The action checks bounds and choices."""

    def __init__(self, option: Option) -> None:
        self.forms = [form.item or form for form in option.forms]
        names = {int: "integer", float: "number", str: "text"}
        self.name = "|".join("|".join(form.choices) or names[form.type].upper() for form in self.forms)

    def get_metavar(self, *args: Any, **kwargs: Any) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        for form in self.forms:
            with suppress(ValueError):
                return form.convert(value)
        return value


def _parameter(option: Option, prints_result: bool) -> click.Parameter:
    flag = "--" + option.name.replace("_", "-")
    if option.marker == File("posterior"):
        return click.Argument([option.name])
    if option.marker:
        required = option.default is REQUIRED or (option.marker == File("output") and not prints_result)
        return click.Option([flag], metavar="PATH", required=required, help=option.help)
    if option.forms[0].type is bool:
        flags = f"{flag}/--no-{flag[2:]}" if option.default else flag
        return click.Option([flags], is_flag=True, default=option.default, help=option.help)
    many, required = option.forms[0].type is list, option.default is REQUIRED
    default: dict[str, Any] = {} if required or option.default is None else {"default": option.default}
    text = option.help + " Repeat it to give several." * many
    return click.Option(
        [flag], type=_Value(option), multiple=many, required=required, show_default=True, help=text, **default
    )


def _command(action: Action[Any]) -> click.Command:
    makes_posterior = action.__signature__.return_annotation == "Posterior"

    def run(**values: Any) -> None:
        given = {name: value for name, value in values.items() if value not in (None, ())}
        if makes_posterior:
            warnings.simplefilter("ignore", UnsettledWarning)  # the closing summary says it
        try:
            result = action(**given)
        except InputError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:
            raise click.ClickException(
                f"{error.strerror or error}{f': {error.filename}' * bool(error.filename)}."
            ) from error
        except MemoryError as error:
            raise click.ClickException("Out of memory. Filter the table, or use fewer terms or chains.") from error
        except KeyboardInterrupt:
            click.echo("Interrupted." + " Repeat the command with --resume to go on." * ("resume" in given), err=True)
            sys.exit(130)
        if makes_posterior and not (given.get("progress") and sys.stderr.isatty()):
            click.echo(result, err=True)
        elif "output" not in given and hasattr(result, "to_csv"):
            from ._io.exports import to_tsv

            click.echo(to_tsv(result).encode(), nl=False)

    options = [option for option in action.options.values() if not isinstance(option.marker, PythonOnly)]
    parameters = [_parameter(option, action.__signature__.return_annotation == "pd.DataFrame") for option in options]
    return click.Command(action.__name__.replace("_", "-"), callback=run, params=parameters, help=action.description)


@click.group(help=q2_dmsel.__doc__, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(q2_dmsel.__version__, prog_name="dmsel")
def dmsel() -> None:
    pass


for _action in vars(q2_dmsel).values():
    if isinstance(_action, Action):
        dmsel.add_command(_command(_action))


def main() -> None:
    # A scheduler's SIGTERM saves a checkpoint, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
    dmsel(prog_name="dmsel")
