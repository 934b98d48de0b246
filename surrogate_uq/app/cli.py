"""The `surrogate-uq` command. Numerical code is imported late, so that --help answers at once."""

import csv
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .terminal import UNTRUSTED, Commands, advice_as_options, say, writable

if TYPE_CHECKING:
    from .study.file import Study

EXISTING = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW = click.Path(dir_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)

force = click.option("--force", is_flag=True, help="Replace a file that exists.")
csv_output = click.option("-o", "--output", type=NEW, help="The CSV file; by default stdout.")
accept_changed = click.option(
    "--accept-changed", is_flag=True, help="Keep the stored runs although the simulator changed."
)


def _listed(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Any:
    rows = csv.reader(given, skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()] if given else None


def names(flag: str, help: str) -> Callable[..., Any]:
    """An option that takes names separated by commas, and may be repeated."""
    return click.option(flag, multiple=True, callback=_listed, metavar="A,B", help=help)


def _number_or_name(context: click.Context, option: click.Parameter, given: str | None) -> Any:
    return int(given) if given and given.isdecimal() else given


def table_format(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options that settle how a table is read."""
    for option in reversed(
        [
            click.option("--sheet", callback=_number_or_name, help="A sheet's name or number."),
            click.option("--header", type=click.IntRange(0), help="The header's line; 0 for none."),
            names("--names", "A name for every column."),
            click.option("--delimiter", help="What separates the columns."),
            click.option("--decimal", type=click.Choice(".,"), help="The decimal mark."),
            click.option("--encoding", help="The text encoding."),
            names("--missing", "Marks for no value, such as -999; --missing= takes all as real."),
        ]
    ):
        command = option(command)
    return command


def _stated(options: dict[str, Any]) -> dict[str, Any]:
    stated = {key: value for key, value in options.items() if value is not None}
    return stated | ({"header": False} if stated.get("header") == 0 else {})


def _read(path: Path) -> "Study":
    from .study.file import Study

    return Study.read(path)


study_file = click.argument("study", type=EXISTING, callback=lambda _, __, path: _read(path))


def _write_rows(rows: Any, output: Path | None) -> None:
    from ..core.export import csv_text, write_csv

    if output is None:
        click.echo(csv_text(rows).encode(), nl=False)
    else:
        write_csv(rows, output)
        say(f"Wrote {len(rows)} rows to {output}.")


def _warn(texts: Sequence[str]) -> None:
    for text in texts:
        say(f"Warning: {text}")


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="surrogate_uq")
@click.option("--traceback", is_flag=True, help="Show where an error arose.")
def main(traceback: bool) -> None:
    """Statistics of a simulator's outputs from a few runs, with intervals to trust them by.

    With a table of runs, use init and then analyze. With a simulator, write a study file, then
    use run and analyze.
    """


@main.command()
@click.argument("table", type=EXISTING)
@names("--outputs", "The output columns; a pattern such as 'flux*' takes many.")
@names(
    "--inputs",
    "The input columns; by default the others, where the table shows that they are inputs.",
)
@click.option("-o", "--output", type=NEW, default="study.toml", show_default=True)
@force
@names("--categorical", "Inputs that are labels though they look like numbers.")
@names("--gradients", "The derivatives' columns, as 'd{output}_d{input}' or a pattern per output.")
@click.option(
    "--outputs-table",
    type=click.Path(path_type=Path),
    help="A second file, which holds the outputs; or a file for each run, as 'results/*.csv'.",
)
@click.option("--coordinate", help="In each run's file, the column that its curves lie along.")
@click.option(
    "--missing-files",
    type=click.Choice(["failed", "skip"]),
    help="What a run without a file is: crashed, or not run yet.",
)
@names("--output-names", "A name for every column of the second file.")
@table_format
def init(
    table: Path,
    outputs: list[str] | None,
    inputs: list[str] | None,
    output: Path,
    force: bool,
    categorical: list[str] | None,
    gradients: list[str] | None,
    outputs_table: Path | None,
    **options: Any,
) -> None:
    """Write a study file for a table of runs."""
    writable(output, force, [table, outputs_table])
    from ..core.export import replacing
    from ..tables import TableWarning, read_runs
    from ..tables.notes import listing
    from .study.starter import starter

    options, gradients = _stated(options), gradients or []
    if len(gradients) > 1 and len(gradients) != len(outputs or ()):
        raise click.UsageError("Give one entry in --gradients, or one for each in --outputs.")
    slopes = dict(zip(outputs if outputs and len(gradients) > 1 else ["*"], gradients))
    with advice_as_options(), warnings.catch_warnings():
        warnings.simplefilter("ignore", TableWarning)  # the notes follow the list of columns
        runs = read_runs(
            table,
            outputs,
            inputs,
            gradients=slopes,
            outputs_path=outputs_table,
            categorical=categorical or (),
            **options,
        )
    tables = _stated({"table": table, "outputs_table": outputs_table})
    with replacing(output) as scratch:
        text = starter(runs, outputs or (), slopes, output, tables, options)
        scratch.write_text(text, encoding="utf-8")
    click.echo(f"Inputs: {listing(list(runs.X), 500)}\nOutputs: {listing(list(runs.y))}")
    for note in runs.notes:
        click.echo(note.replace("inputs=", "--inputs").replace("missing=", "--missing"))
    click.echo(
        f"Wrote {output} for {len(runs)} runs. Its distributions are assumed: put in the real "
        f"ones, then use `surrogate-uq analyze {output}`."
    )


@main.command()
@study_file
@click.option("-n", type=COUNT, required=True, help="How many rows.")
@csv_output
@click.option("--fresh", is_flag=True, help="Ignore the runs that the study already has.")
@accept_changed
@force
def design(
    study: "Study", n: int, output: Path | None, fresh: bool, accept_changed: bool, force: bool
) -> None:
    """Write rows to run elsewhere, in the gaps of any earlier runs."""
    from .study.running import as_written, new_rows, rows_so_far

    writable(output, force, study.files)
    earlier = None if fresh else rows_so_far(study, accept_changed)
    rows = new_rows(study, n, earlier)
    _warn(study.assumed)
    if earlier is not None:
        say(f"These rows fill the gaps of the study's {len(earlier)} runs; --fresh ignores those.")
    _write_rows(as_written(study, rows), output)


@main.command()
@study_file
@click.option("-n", type=COUNT, help="Runs to have in all; by default, those already planned.")
@click.option("-j", "--jobs", type=int, help="Runs at once; -1 is one per core.")
@click.option("--scheduler", help="A Dask scheduler: its address, or its .json scheduler file.")
@click.option("--retry-failed", is_flag=True, help="Repeat the runs that failed.")
@accept_changed
def run(study: "Study", n: int | None, jobs: int | None, **options: Any) -> None:
    """Run the simulator, going on from the runs in the store.

    With a tolerance under [refine], it chooses runs until that is met, and -n is the budget.
    """
    from ..simulation.ledger import SimulatorError
    from .study.refining import has_tolerance, refine_study
    from .study.running import Placement, run_study, status_text

    _warn(study.assumed)
    try:
        if has_tolerance(study):
            refinement = refine_study(study, n, Placement(jobs, **options))
            runs = refinement.runs
            click.echo(f"{refinement}\n")
        else:
            runs, reused = run_study(study, n, Placement(jobs, **options))
            click.echo(f"Of {len(runs) + len(runs.failed)} runs, {reused} came from the store.")
    except SimulatorError as error:
        advice = "set stop_after = 0 under [simulator]"
        raise click.ClickException(str(error).replace("give stop_after=None", advice)) from None
    except KeyboardInterrupt:
        say("Stopped. The finished runs are kept, and the same command goes on from them.")
        sys.exit(130)
    click.echo(status_text(study))
    if not len(runs):
        raise click.ClickException("No run succeeded.")


@main.command()
@study_file
@click.option("-o", "--output", type=NEW, help="Also write every finished run to this CSV file.")
@accept_changed
@force
def status(study: "Study", output: Path | None, accept_changed: bool, force: bool) -> None:
    """Count the runs, and say why any failed."""
    from .study.gathering import every_run
    from .study.running import status_text

    writable(output, force, study.files)
    click.echo(status_text(study))
    if output:
        _write_rows(every_run(study, accept_changed), output)


@main.command()
@study_file
@click.option("--json", "as_json", is_flag=True, help="Print JSON and nothing else.")
@click.option("--strict", is_flag=True, help=f"Exit with {UNTRUSTED} if there is any warning.")
@click.option("--report", "page", type=NEW, help="Write a self-contained HTML page.")
@click.option("--save", "saved", type=NEW, help="Write the fitted surrogate, for predict.")
@accept_changed
@force
def analyze(
    study: "Study",
    as_json: bool,
    strict: bool,
    page: Path | None,
    saved: Path | None,
    accept_changed: bool,
    force: bool,
) -> None:
    """Fit a surrogate, and give the outputs' statistics with intervals."""
    os.environ["MPLBACKEND"] = "agg"  # a report needs no screen
    from .reporting.page import is_report, report
    from .saving.archive import is_saved_model, save
    from .study.analysis import analyze

    if page and saved and page.resolve() == saved.resolve():
        raise click.ClickException(f"--report and --save both name {page}. Give each its own file.")
    writable(page, force, study.files, is_report)
    writable(saved, force, study.files, is_saved_model)
    findings = analyze(study, accept_changed)
    click.echo(findings.to_json() if as_json else str(findings))
    for note in findings.fit.runs.notes if as_json else ():
        say(note)
    if saved:
        save(findings.fit.model, saved)
        say(f"Wrote {saved}.")
    if page:
        report(findings, page)
        say(f"Wrote {page}.")
    if strict and not findings.trusted:
        say(f"Not trusted: {findings.warnings[0]}")
        sys.exit(UNTRUSTED)


@main.command()
@study_file
@click.option("-n", type=COUNT, required=True, help="How many rows.")
@csv_output
@accept_changed
@force
def suggest(study: "Study", n: int, output: Path | None, accept_changed: bool, force: bool) -> None:
    """Write the next rows to run: those that narrow the intervals most."""
    from .study.refining import suggestions
    from .study.running import as_written

    writable(output, force, study.files)
    rows = suggestions(study, n, accept_changed)
    _warn(study.assumed)
    _write_rows(as_written(study, rows), output)


@main.command()
@click.argument("path", metavar="STUDY_OR_MODEL", type=EXISTING)
@click.argument("table", type=EXISTING)
@csv_output
@accept_changed
@force
@table_format
def predict(
    path: Path, table: Path, output: Path | None, accept_changed: bool, force: bool, **options: Any
) -> None:
    """Predict the outputs at the rows of a table."""
    from .saving.archive import load
    from .study.fitting import fit_study
    from .study.predicting import predictions

    study = _read(path) if path.suffix.casefold() == ".toml" else None
    writable(output, force, [path, table, *(study.files if study else ())])
    fit = fit_study(study, accept_changed) if study else None
    model, quantities = (fit.model, fit.quantities) if fit else (load(path), None)
    with advice_as_options():
        rows = predictions(model, quantities, table, **_stated(options))
    _write_rows(rows, output)


@main.command()
@click.argument("path", metavar="STUDY_OR_MODEL", type=EXISTING)
@click.argument("output", metavar="FILE", type=NEW)
@click.option("--no-std", is_flag=True, help="Leave out the standard error, for a smaller file.")
@accept_changed
@force
def export(path: Path, output: Path, no_std: bool, accept_changed: bool, force: bool) -> None:
    """Write the surrogate as C source (FILE.c) or an FMU (FILE.fmu)."""
    from .export import writing
    from .saving.archive import load
    from .study.fitting import fit_study

    writing.identifier(output)
    study = _read(path) if path.suffix.casefold() == ".toml" else None
    writable(output, force, [path, *(study.files if study else ())])
    model = fit_study(study, accept_changed).model if study else load(path)
    click.echo(writing.export(model, output, std=not no_std))
    if study and (left := [*study.document.derived, *study.document.events]):
        _warn([f"The file gives the simulator's outputs only, and not {', '.join(left)}."])


@main.command()
@click.argument("path", metavar="MODEL", type=EXISTING)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=4242, show_default=True)
@click.option("--name", default="forward", show_default=True, help="What clients call the model.")
def serve(path: Path, **options: Any) -> None:
    """Offer a saved model to other programs, over UM-Bridge."""
    from . import serving
    from .saving.archive import load

    serving.serve(load(path), **options)
