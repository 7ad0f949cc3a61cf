"""The checker's diagnostics as an editor shows them, and the fixes that their hints offer."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types

from rulelang.errors import Diagnostic, Span, nearest
from rulelang.lsp.documents import Analysis, Documents, real
from rulelang.lsp.tokens import line_span, spelled, word_of, words

ByFile = dict[Path, list[types.Diagnostic]]
_SEVERITIES = {"error": types.DiagnosticSeverity.Error, "warning": types.DiagnosticSeverity.Warning}


def shown(documents: Documents, found: Diagnostic) -> types.Diagnostic:
    span = found.span
    if (home := span.source.home) is not span.source and home.name == span.source.name:
        # The rule for a table's row was written out on that row's line.
        span = line_span(home, span.line)
    return types.Diagnostic(
        documents.range(span),
        f"{found.message}\n{found.hint}".strip(),
        _SEVERITIES[found.severity],
        found.code,
        source="rulelang",
    )


def by_file(documents: Documents, analysis: Analysis, found: list[Diagnostic]) -> ByFile:
    """Each diagnostic in its own file. An error elsewhere also shows where that file comes in."""
    placed: ByFile = defaultdict(list)
    pointed: set[Span] = set()
    for each in found:
        path = real(each.file)
        # The rows of a table file have no place in its bytes.
        if path in analysis.files:
            placed[path].append(shown(documents, each))
        if path != analysis.path and (each.severity == "error" or path not in analysis.files):
            entry = _entry(analysis, path)
            if entry not in pointed or path not in analysis.files:
                pointed.add(entry)
                message = f"{path.name}:{each.line}: {each.message}"
                pointer = Diagnostic(each.severity, each.code, message, each.hint, entry)
                placed[analysis.path].append(shown(documents, pointer))
    return placed


def _entry(analysis: Analysis, path: Path) -> Span:
    """The `use` or `table` statement of the file itself through which another file is read."""
    for module, file in analysis.symbols.written.items():
        if module.path == path or path in module.tables:
            if use := module.user and module.lineage()[-2].use:
                return use.path.span
            for written in filter(None, (getattr(each, "path", None) for each in file.statements)):
                if real(module.folder / str(written.value).replace("\0", "")) == path:
                    return written.span  # type: ignore[no-any-return]
    return Span(analysis.source, 0, 0)


def fixes(analysis: Analysis, within: Span) -> Iterator[tuple[Diagnostic, Span, str]]:
    """For each "did you mean" that touches a stretch of the file: what to replace, and by what."""
    for each in analysis.findings.errors + analysis.findings.warnings:
        span, asked = each.span, re.search(r"did you mean '(.*)'\?", each.hint)
        is_near = span.start <= within.end and within.start <= span.end
        if not asked or span.source is not analysis.source or not is_near:
            continue
        meant, written = asked[1], {word_of(token) or "": token for token in words(span)}
        if each.code == "use-not-found":
            path, _, old = next(iter(written)).rpartition("/")
            meant = f"{path}{'/' * bool(path)}{meant}{'.rules' * old.endswith('.rules')}"
        # A mistake in a column's heading is reported at each cell below it, which must stay.
        is_alone = len(written) < 2 and "|" not in span.source.line_text(span.line)
        if token := written.get(nearest(meant, written) or "", span if is_alone else None):
            mark = "`" if meant in analysis.symbols else '"'
            yield each, token, meant if each.code == "syntax" else spelled(meant, mark, token)
