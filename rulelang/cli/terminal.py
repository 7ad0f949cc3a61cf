"""The consultation's prompt: completion, highlighting, history, and hints while one types."""

import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress

from platformdirs import user_state_path
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.validation import ValidationError, Validator

from rulelang.cli import console
from rulelang.consult import Dialogue
from rulelang.consult.lines import classify, is_unfinished
from rulelang.errors import printable
from rulelang.syntax.highlight import RuleLexer


class _Completer(Completer):
    def __init__(self, dialogue: Dialogue) -> None:
        self._dialogue = dialogue

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterator[Completion]:
        typed = document.text_before_cursor
        word = re.split(r"[\s=,(]", typed)[-1]
        whole = [
            each
            for each in self._dialogue.completions("")
            if each.lower().startswith(typed.lower())
        ]
        if whole or word == typed:
            yield from (Completion(each, -len(typed), printable(each)) for each in whole)
            return
        for each in self._dialogue.completions(typed[: len(typed) - len(word)]):
            if each.lower().startswith(word.lower()):
                yield Completion(each, -len(word), printable(each))


class _Validator(Validator):
    def __init__(self, dialogue: Dialogue) -> None:
        self._dialogue = dialogue

    def validate(self, document: Document) -> None:
        objection = self._dialogue.objection(document.text)
        # The beginning of a right word is not yet a wrong one.
        if objection and not any(
            _Completer(self._dialogue).get_completions(document, CompleteEvent())
        ):
            raise ValidationError(len(document.text), printable(objection))


class _History(FileHistory):
    """Typed rules are kept between consultations. Answers may be private, so they are not."""

    def __init__(self, dialogue: Dialogue) -> None:
        super().__init__(user_state_path("rulelang") / "history")
        self._dialogue = dialogue

    def store_string(self, string: str) -> None:
        is_statement = classify(string, self._dialogue.session.question).kind == "statement"
        if is_statement and not string.lower().startswith("test"):
            with suppress(OSError):
                os.makedirs(os.path.dirname(self.filename), 0o700, exist_ok=True)
                super().store_string(string)


def _keys(dialogue: Dialogue) -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter")
    def submit(event: KeyPressEvent) -> None:
        """An unfinished statement goes on in the next line, until an empty one."""
        buffer = event.current_buffer
        is_statement = classify(buffer.text, dialogue.session.question).kind == "statement"
        if is_statement and buffer.document.current_line.strip() and is_unfinished(buffer.text):
            buffer.insert_text("\n")
        else:
            buffer.append_to_history()
            event.app.exit(result=buffer.text)

    @keys.add("c-c")
    def cancel(event: KeyPressEvent) -> None:
        """Clears the line, which stays in the history; on an empty line it ends."""
        if not event.current_buffer.text:
            event.app.exit(exception=EOFError())
        event.current_buffer.reset(append_to_history=True)

    return keys


def typed_lines(dialogue: Dialogue) -> Iterator[str]:
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda number, _: sys.exit(128 + number))
    prompt: PromptSession[str] = PromptSession(
        "> ",
        lexer=PygmentsLexer(RuleLexer),
        completer=_Completer(dialogue),
        validator=_Validator(dialogue),
        history=_History(dialogue),
        key_bindings=_keys(dialogue),
        complete_while_typing=False,
        prompt_continuation="… ",
        reserve_space_for_menu=4,
    )
    while True:
        if question := dialogue.question():
            console.emit(question)
        try:
            yield prompt.prompt()
        except (EOFError, KeyboardInterrupt):
            return
