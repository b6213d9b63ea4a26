"""Writes the manual's page of commands from their own options. `make generate` runs it."""

from argparse import Action, ArgumentParser, _SubParsersAction
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gpu_platform import cli
from gpu_sandbox import cli as sandbox_cli

TARGET = Path(__file__).parents[1] / "docs/reference/commands.md"
_HEAD = ["| Option | Meaning |", "|---|---|"]
_INTRODUCTION = """# Commands

`make generate` writes this page from the commands.

`gpu-platform` exits 0 if all is well, 1 if it found an error, and 2 if it could not run.
With `--stack` alone, it reads the cluster in that stack's `kubernetes:` settings. It never writes the kubeconfig."""


def _commands(parser: ArgumentParser) -> dict[str, ArgumentParser]:
    return next(action.choices for action in parser._actions if isinstance(action, _SubParsersAction))


def _row(action: Action) -> str:
    value = "|".join(action.choices) if action.choices and not action.metavar else action.metavar or action.dest.upper()
    shown = "" if action.nargs == 0 else f"[{value}]" if action.nargs == "?" else str(value)
    usage = " ".join([*action.option_strings[-1:], shown]).strip()
    return (
        "| "
        + " | ".join(cell.replace("|", "\\|") for cell in (f"`{usage}`", (action.help or "") % vars(action)))
        + " |"
    )


def _section(parsers: list[ArgumentParser]) -> Iterator[str]:
    """An option that three commands have is explained once."""
    rows = {parser: [_row(action) for action in parser._actions if action.dest != "help"] for parser in parsers}
    common = [row for row, count in Counter(row for own in rows.values() for row in own).items() if count > 2]
    yield from [
        "",
        f"## {parsers[0].prog.split()[0]}",
        "",
        "Several commands share these options.",
        "",
        *_HEAD,
        *common,
    ]
    for parser, own in rows.items():
        also = ", ".join(f"`{row.split('`')[1].split()[0]}`" for row in own if row in common)
        about = str(parser.description).rstrip(".")
        yield from ["", f"### {parser.prog}", "", f"{about[0].upper()}{about[1:]}." + (also and f" It takes {also}.")]
        if particular := [row for row in own if row not in common]:
            yield from ["", *_HEAD, *particular]


def page() -> str:
    ours = [_commands(cli.parser_for(name))[name] for name in cli.COMMANDS]
    sandboxes = list(_commands(sandbox_cli.parser()).values())
    return "\n".join([_INTRODUCTION, *_section(ours), *_section(sandboxes)]) + "\n"


if __name__ == "__main__":
    TARGET.write_text(page())
