"""What every command says on standard error: messages, errors and progress."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from catch_ml.core.errors import CatchError, CatchWarning

if TYPE_CHECKING:
    import pandas as pd

    from catch_ml.runtime.parallel import Progress


def say(message: str) -> None:
    """A message that `--quiet` hides."""
    if not _is_set("quiet"):
        _print(message)


def tell(notices: Iterable[str], cautions: Iterable[str]) -> None:
    """What a library call noticed. Warnings show even under `--quiet`."""
    for notice in notices:
        say(notice)
    for warning in cautions:
        _print(f"Warning: {warning}")


def conclude(result: Any, output: Path | None) -> None:
    tell(result.notices, result.warnings)
    say(f"{result} Results are in {output}." if output else str(result))


def print_table(frame: pd.DataFrame, float_format: str = "%.4f", missing: str = "NA") -> None:
    """On standard output, which people send to a file and open in a spreadsheet."""
    from catch_ml.formats.tsv import as_text

    shown = frame.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell)
    text = shown.to_csv(sep="\t", float_format=float_format, na_rep=missing, lineterminator="\n", index=False)
    click.echo(text, nl=False)


@contextmanager
def working(
    output: Path | None = None, names: Iterable[str] = (), inputs: Iterable[Path] = ()
) -> Iterator[Progress]:
    """Hold `output` for the files `names`, or refuse it. Then give a `Progress` that draws on a terminal.

    Elsewhere, only stages with a total of 0 are announced.
    """
    from catch_ml.formats.claim import claim_folder
    from catch_ml.runtime.jit import on_first_compile

    notice = "Compiling for this machine. That takes up to a minute, and is cached for later runs."
    context = click.get_current_context()  # worker threads compile too, and have no context of their own
    command = context.command_path.removeprefix(context.find_root().command_path).strip()
    with claim_folder(output, command) if output else nullcontext() as claim:
        if claim:
            claim.expect(names, references=inputs)
        with on_first_compile(lambda: context.invoke(say, notice)), _display() as progress:
            yield progress


@contextmanager
def _display() -> Iterator[Progress]:
    if _is_set("quiet") or not sys.stderr.isatty():
        yield lambda stage, done, total: None if total else say(stage)
        return
    from rich import progress
    from rich.console import Console

    name = progress.TextColumn("{task.description}", markup=False)
    columns = name, progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    stages: dict[str, progress.TaskID] = {}
    display = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)

    def report(stage: str, done: int, total: int) -> None:
        if stage not in stages:
            for task in stages.values():
                display.update(task, visible=False)
            stages[stage] = display.add_task(stage, total=total or None)
        display.update(stages[stage], completed=done, total=total or None, visible=True)

    with display:
        yield report


class Group(click.Group):
    """A group that gives `--quiet` and `--debug` to its commands."""

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        cmd.params += switches()
        super().add_command(cmd, name)


class Program(Group):
    """The top group, which turns each expected failure into one line and an exit status."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Schedulers stop jobs with SIGTERM; exiting normally lets unfinished outputs be removed.
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
        # Imports and records make many objects and no garbage, so looking for it often only costs time.
        gc.set_threshold(200_000)
        # Our own threads use the cores. OpenBLAS's would only spin beside them, whatever --threads says.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        try:
            return super().__call__(*args, **kwargs)
        finally:
            gc.freeze()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _usage_errors_in_one_line(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _usage_errors_in_one_line(ctx), _warnings_in_one_line():
                result = super().invoke(ctx)
            sys.stdout.flush()
        except click.exceptions.Exit, click.Abort:
            raise
        except BrokenPipeError:
            # The reader has left, as `head` does. Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except (Exception, KeyboardInterrupt) as error:
            if _is_set("debug") or isinstance(error, click.ClickException):
                raise
            _fail(*_explained(error))
        return result


@contextmanager
def _usage_errors_in_one_line(context: click.Context) -> Iterator[None]:
    try:
        yield
    except click.exceptions.NoArgsIsHelpError:
        raise
    except click.UsageError as error:
        command = (error.ctx or context).command_path
        _fail(f"{' '.join(error.format_message().split())} See {command} --help.", 2)


@contextmanager
def _warnings_in_one_line() -> Iterator[None]:
    """Ours, that is. Those of libraries stay as Python's settings have them."""

    def show(message: Warning | str, *place: Any) -> None:
        if isinstance(message, CatchWarning):
            tell([], [str(message)])
        else:
            usual(message, *place)

    with warnings.catch_warnings(action="always", category=CatchWarning):
        usual, warnings.showwarning = warnings.showwarning, show  # type: ignore[assignment]
        yield


def switches() -> list[click.Parameter]:
    """`--quiet` and `--debug`, which work before or after the name of a command."""

    def remember(context: click.Context, option: click.Parameter, value: bool) -> None:
        if value:
            context.meta[f"catch_ml.{option.name}"] = True

    helps = {
        ("-q", "--quiet"): "Print only warnings and errors.",
        ("--debug",): "Show the traceback of an error.",
    }
    return [
        click.Option(names, is_flag=True, expose_value=False, callback=remember, help=text)
        for names, text in helps.items()
    ]


def _explained(error: BaseException) -> tuple[str, int]:
    if isinstance(error, KeyboardInterrupt):
        return "interrupted", 130
    if isinstance(error, MemoryError):
        return "out of memory; allow the job more, or split the study by sample", 1
    if isinstance(error, CatchError | OSError):
        return str(error), 1
    return f"a fault in catch-ml ({type(error).__name__}: {error}); please report it, with --debug", 70


def _is_set(switch: str) -> bool:
    return f"catch_ml.{switch}" in click.get_current_context().meta


def _print(message: str) -> None:
    """Messages quote the user's files, whose line breaks and control codes must not reach the terminal."""
    click.echo("".join(c if c.isprintable() else repr(c)[1:-1] for c in message), err=True)


def _fail(message: str, status: int) -> NoReturn:
    _print(f"Error: {message}")
    sys.exit(status)
