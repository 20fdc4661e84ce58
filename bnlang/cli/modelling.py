"""`bnc sample`, `fit`, `sensitivity` and `reorder`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

import bnlang
from bnlang import files
from bnlang.api.plan import KINDS
from bnlang.cli import options, output
from bnlang.cli.exports import say_what_is_left_out
from bnlang.errors.render import printable
from bnlang.errors.wording import counted, quoted, significant
from bnlang.formats.text import decode, encode_like
from bnlang.syntax.columns import aligned

_MOST_LINES = 12

Seed = Annotated[int | None, typer.Option(min=0, metavar="S", help="Makes the run repeatable.")]


def sample(
    model: options.ModelFile,
    count: Annotated[int, typer.Option("-n", min=0, metavar="N", help="How many rows.")],
    given: options.Given = None,
    seed: Seed = None,
    out: options.Out = None,
    settings: options.Settings = None,
    data: options.Data = None,
    unknown: options.OnUnknown = options.Unknown.error,
    max_memory: options.MaxMemory = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Draw exact, independent samples.

    OUT ends in .csv, .tsv, .jsonl or .parquet. Without -o, CSV goes to standard output.
    """
    loaded = options.load(model, settings, max_memory, threads)
    options.refuse_to_overwrite(out, loaded, options.data_files(data).values())
    loaded = options.with_data(loaded, data, unknown, scheduler)
    kind = "jsonl" if json and not out else None
    with output.progress("sampling", hidden=not out and sys.stdout.isatty()) as progress:
        loaded.sample_file(
            count, out or sys.stdout.buffer, given, seed, kind=kind, progress=progress
        )
    if out and json:
        output.print_json({"file": out, "rows": count})
    elif out:
        output.remark(f"wrote {counted(count, 'row')} to {out}")


def fit(
    model: options.ModelFile,
    tables: options.Tables,
    out: options.Out = None,
    prior: Annotated[
        float, typer.Option(min=0, metavar="N", help="A count that each open entry starts with.")
    ] = bnlang.Model.PRIOR,
    seed: Annotated[int, typer.Option(min=0, metavar="S", help="For hidden variables' start.")] = 0,
    settings: options.Settings = None,
    unknown: options.OnUnknown = options.Unknown.error,
    max_memory: options.MaxMemory = None,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
    json: options.Json = False,
) -> None:
    """Fill in each `?` from a table of data, and change nothing else.

    Without -o, the source goes to standard output.
    """
    if out and files.suffix_of(out) not in (".bn", ""):
        raise typer.BadParameter("the result is .bn source", param_hint="-o")
    loaded = options.load(model, settings, max_memory, threads)
    options.refuse_to_overwrite(out, loaded, tables)
    if included := loaded.open_files - {model}:
        message = f"{min(included)} has `?`s too, and only one file is written; fit that one first"
        raise typer.BadParameter(message, param_hint="MODEL")
    options.quieten_dask(scheduler)
    with output.waiting("fitting") as say:
        fitted = loaded.fit(
            options.one_or_many(tables),
            prior,
            seed,
            unknown=unknown.value,
            scheduler=scheduler,
            progress=lambda number, objective: say(f"iteration {number}: {objective:,.3f}"),
        )
    facts, text = fitted.fitted, fitted.source or ""
    assert facts
    for line in _fit_remarks(facts):
        output.remark(printable(line))
    if out and len(loaded.files) > 1 and Path(out).resolve().parent != Path(model).resolve().parent:
        output.remark(f"{out} is in another folder, so mend its `include` paths")
    if out:
        old = files.read_bytes(model)
        files.write_bytes(out, [encode_like(text, decode(model, old).text, old)])
    _finish(text, out, json, facts._asdict())


def _fit_remarks(facts: bnlang.Fit) -> Iterator[str]:
    yield from options.table_remarks(facts.used, facts.unused, facts.skipped_cells)
    if facts.hidden:
        yield f"no column for {quoted(facts.hidden)}"
    method = "by counting" if facts.iterations == 1 else f"in {facts.iterations:,} iterations of EM"
    rows = counted(facts.rows, "row")
    yield f"fitted {rows} {method}; log-likelihood {facts.log_likelihood:,.3f}"


def reorder(
    model: options.ModelFile,
    order: Annotated[list[str], typer.Argument(metavar="A,B,C", help="Any others follow these.")],
    out: options.Out = None,
    settings: options.Settings = None,
    max_memory: options.MaxMemory = None,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Build the same distribution in another order of its variables."""
    if out and files.written_kind_of(out) in KINDS:
        raise typer.BadParameter("write a model, and then use `bnc compile`", param_hint="-o")
    loaded = options.load(model, settings, max_memory, threads)
    options.refuse_to_overwrite(out, loaded)
    with output.waiting("reordering"):
        built = loaded.reorder(options.names(order) or ())
    if out:
        built.save(out, None if Path(out).suffix else "bn")
    if out and not json:
        output.remark((built.source or "").partition("\n")[0].removeprefix("# "))
    facts = {
        "parents": {name: variable.parents for name, variable in built.variables.items()},
        "parameters": built.free_parameters,
        "original_parameters": loaded.free_parameters,
    }
    _finish(built.source or "", out, json, facts)
    say_what_is_left_out(loaded.left_out("bn"))


def _finish(source: str, out: str | None, json: bool, facts: dict[str, object]) -> None:
    if json:
        output.print_json({**facts, **({"file": out} if out else {"source": source})})
    elif out:
        output.remark(f"wrote {out}")
    else:
        sys.stdout.buffer.write(source.encode())


def sensitivity(
    model: options.ModelFile,
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="Such as P(A | B).")],
    observed: Annotated[
        list[str] | None,
        typer.Option(metavar="C,D", help="What could be observed next. The default is anything."),
    ] = None,
    settings: options.Settings = None,
    max_memory: options.MaxMemory = None,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Show which numbers, and which next observation, matter most to an answer."""
    loaded = options.load(model, settings, max_memory, threads)
    with output.waiting("working out slopes"):
        value, numbers, observations = loaded.sensitivity(question, options.names(observed))
    if json:
        records = {
            "numbers": [each._asdict() for each in numbers],
            "observations": [each._asdict() for each in observations],
        }
        return output.print_json({"question": question, "value": value, **records})
    print(printable(question) + ("" if value is None else f" = {significant(value)}"))
    rows = [
        [
            x.number,
            *map(_shown, (x.value, x.slope, x.elasticity)),
            f"{x.file}:{x.line}" if x.line else "",
        ]
        for x in numbers
        if x.slope != 0
    ]
    _print_table(["number", "value", "slope", "elasticity", "line"], rows, len(numbers))
    rows = [[name, _shown(bits)] for name, bits in observations if bits]
    return _print_table(["next observation", "bits"], rows, len(observations))


def _shown(number: float | None) -> str:
    return "none" if number is None else f"{number:.4g}"


def _print_table(header: list[str], rows: list[list[str]], total: int) -> None:
    if total:
        lines = aligned(
            [[f"{printable(x)} " for x in row] for row in [header, *rows[:_MOST_LINES]]]
        )
        print("", *(f"  {line.rstrip()}" for line in lines), sep="\n")
        smaller, nothing = max(0, len(rows) - _MOST_LINES), total - len(rows)
        kinds = (smaller, "with less effect"), (nothing, "with no effect")
        if rest := [f"{count:,} {kind}" for count, kind in kinds if count]:
            print(f"  and {', and '.join(rest)}")
