"""What a conversion says of the things that are broken, cannot be kept, or differ."""

from rulelang.errors import Diagnostic, RuleError, Span

UNSUPPORTED = "cannot-convert"


def broken(span: Span, message: str, hint: str) -> RuleError:
    return RuleError([Diagnostic("error", "bad-format", _clipped(message), _clipped(hint), span)])


def refusal(span: Span, message: str, hint: str) -> RuleError:
    """For what is sound in its own tool, but has no equal here."""
    return RuleError([Diagnostic("error", UNSUPPORTED, _clipped(message), _clipped(hint), span)])


def _clipped(text: str) -> str:
    """What is quoted from a damaged file can be of any length."""
    return text if len(text) < 400 else f"{text[:100]}...{text[-100:]}"


class Notes(list[Diagnostic]):
    def add(self, span: Span, message: str, hint: str = "check that this suits your cases") -> None:
        self.append(Diagnostic("warning", "conversion", message, hint, span))

    def in_order(self) -> tuple[Diagnostic, ...]:
        """Each note once, by its place in the original."""
        return tuple(sorted(dict.fromkeys(self), key=lambda note: note.span.start))

    def sentences(self) -> list[str]:
        """The notes as they stand at the top of the rule file."""
        return [f"Note, on line {e.line} of the original: {e.message}." for e in self.in_order()]
