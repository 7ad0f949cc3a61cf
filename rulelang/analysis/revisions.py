"""Loads a rule file as it was in a git commit, with the files that it used in that commit."""

import io
import posixpath
import subprocess
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from rulelang.base import limits
from rulelang.base.files import text_of
from rulelang.checker.modules import STANDARD, locate
from rulelang.errors import FileError, RuleError, Source, Span
from rulelang.rulebase import RuleBase, loads
from rulelang.syntax import tree
from rulelang.syntax.parser import parse

_MOST_LINKS = 20


def load_revision(revision: str, path: str, repository: str | Path = ".") -> RuleBase:
    """Load a rule file, and those that it uses, as they were in a git commit.

    Args:
        revision: Anything that names a commit.
        path: From the repository's top, or from here if it starts with `./`.
        repository: A folder of the repository.

    Returns:
        The rule base.
    """
    git = _Git(revision, repository)
    here = git.run("rev-parse", "--show-prefix").decode().rstrip("\n")
    relative = posixpath.normpath(here + path)
    top = relative if path.startswith(("./", "../")) or not git.has(path) else path
    texts = {top: git.text(top)}
    pending = [top]
    for user in pending:
        for used in _paths(texts[user], user, tree.Use):
            if used.startswith("../"):
                raise FileError(f"{revision}:{user} uses a file outside the repository")
            if used not in texts and len(texts) <= limits.USED_FILES and git.has(used):
                texts[used] = git.text(used)
                pending.append(used)
    with TemporaryDirectory() as folder:
        for name, text in texts.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text, "utf-8")
            for table in _paths(text, name, tree.Table):
                if not git.has(table):
                    raise FileError(f"cannot read {revision}:{table}: the commit has no such file")
                Path(folder, table).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, table).write_bytes(git.data(table))

        def rename(spans: list[Span]) -> None:
            for source in {span.source for span in spans}:
                if source.name.startswith(folder):
                    inner = Path(source.name).relative_to(folder).as_posix()
                    source.name = f"{revision}:{posixpath.normpath(inner)}"

        try:
            rules = loads(texts[top], Path(folder, top).parent, f"{revision}:{top}")
        except RuleError as error:
            rename([each.span for each in error.diagnostics + error.warnings])
            raise
        variables = rules.program.variables.values()
        rename([each.span for each in variables])
        rename([rule.span for each in variables for rule in each.rules + each.overrides])
    return rules


def _paths(text: str, user: str, kind: type[tree.Use | tree.Table]) -> list[str]:
    """The files that a rule file's statements of one kind name, from the repository's top."""
    statements = parse(Source(user, text)).file.statements
    written = [str(each.path.value) for each in statements if isinstance(each, kind) and each.path]
    folder = Path(PurePosixPath(user).parent)
    own = (each for each in written if kind is tree.Table or not each.startswith(STANDARD))
    paths = (locate(each, folder) if kind is tree.Use else folder / each for each in own)
    return [posixpath.normpath(each.as_posix()) for each in paths if not each.is_absolute()]


class _Git:
    def __init__(self, revision: str, repository: str | Path) -> None:
        self._revision, self._repository = revision, repository
        found = self.run("rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")
        self._tree = found.decode().strip()

    def run(self, *arguments: str) -> bytes:
        try:
            done = subprocess.run(["git", *arguments], cwd=self._repository, capture_output=True)
        except OSError as error:
            raise FileError(f"cannot run git: {error.strerror}") from None
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
            raise FileError(f"cannot read the commit '{self._revision}': {reason}")
        return done.stdout

    def _mode(self, path: str) -> bytes:
        if path.startswith(("/", "../")):
            return b""
        return self.run("--literal-pathspecs", "ls-tree", "--full-tree", self._tree, "--", path)[:6]

    def has(self, path: str) -> bool:
        return self._mode(path).startswith((b"100", b"120"))

    def text(self, path: str) -> str:
        name = f"{self._revision}:{path}"
        return text_of(io.BytesIO(self.data(path)), name, limits.FILE_CHARACTERS)

    def data(self, path: str) -> bytes:
        name = f"{self._revision}:{path}"
        for _ in range(_MOST_LINKS):
            if not self.has(path):
                break
            data = self.run("cat-file", "blob", f"{self._tree}:{path}")
            if self._mode(path) != b"120000":
                return data
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), data.decode()))
        raise FileError(f"cannot read {name}: the commit has no such file")
