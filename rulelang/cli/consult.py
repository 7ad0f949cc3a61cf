"""`rulelang consult`: the dialogue on a terminal, or driven by piped lines."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from rulelang.cli import console
from rulelang.consult import Dialogue, Session
from rulelang.consult.lines import classify, is_unfinished
from rulelang.errors import FileError, RulelangError


@click.command()
@click.argument("file", required=False)
@click.option("--goal", metavar="NAME", help="The variable to find; by default each output.")
@console.set_option
def consult(file: str | None, goal: str | None, facts: tuple[str, ...]) -> None:
    """Answer only the questions that matter. With no FILE, type rules and facts."""
    if file == "-":
        raise click.UsageError("standard input carries the answers, so the rules need a file")
    dialogue = Dialogue(Session(file, goal))
    if facts:
        dialogue.session.give(console.case_of(facts, dialogue.session.rules.inputs))
    console.emit(dialogue.opening())
    if not sys.stdin.isatty():
        _converse(dialogue, _piped_lines(dialogue))
    else:
        from rulelang.cli.terminal import typed_lines

        try:
            _converse(dialogue, typed_lines(dialogue))
        finally:
            _rescue(dialogue.session)
    console.emit(dialogue.outcome())


def _converse(dialogue: Dialogue, lines: Iterable[str]) -> None:
    for line in lines:
        try:
            reply = dialogue.reply(line)
        except RulelangError as error:
            reply = str(error)
        except KeyboardInterrupt:
            reply = "interrupted"
        if reply:
            console.emit(reply)
        if dialogue.ended:
            return


def _piped_lines(dialogue: Dialogue) -> Iterator[str]:
    """Each line is echoed after its prompt, so that the output reads as a transcript."""
    lines = (line.decode(errors="replace").strip("\ufeff\r\n") for line in sys.stdin.buffer)
    while True:
        if question := dialogue.question():
            console.emit(question)
        line = next((line for line in lines if line.strip()), None)
        if line is None:
            return
        while classify(line, dialogue.session.question).kind == "statement" and is_unfinished(line):
            if not (more := next(lines, "")).strip():
                break
            line += "\n" + more
        console.emit(f"> {line}")
        yield line


def _rescue(session: Session) -> None:
    if not session.draft.typed:
        return
    try:
        console.remark(f"the typed rules are saved in {session.draft.rescue(Path())}")
    except FileError as error:
        console.remark(f"{error}; the typed rules were:\n" + "\n".join(session.draft.typed))
