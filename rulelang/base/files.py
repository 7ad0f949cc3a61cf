"""Reads text in the encoding that it was saved in, and replaces files without losing any."""

import codecs
import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from rulelang.errors import FileError, remark

ASSUMED = "cp1252"
"""Most other 8-bit encodings pass for this one."""
_ENCODINGS = ["utf-8", "utf-16", ASSUMED]
_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_BLOCK, _OVERLAP = 1 << 20, 1 << 16
_GOING_ON = re.compile(rb"(?s)(?:[\x80-\xbf\xdc-\xdf].?|.[\xdc-\xdf])*")
"""Pairs of bytes that may belong to the character before them, in UTF-8 or in UTF-16."""
_read_files: set[str] | None = None


def shipped(folder: str) -> Path:
    """`grammars` or `stdlib_rules`: inside an installed package, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / folder if (package / folder).is_dir() else package.parent / folder


def encoding_of(file: BinaryIO) -> str:
    """The encoding of a seekable file, from the first block of it that is not ASCII."""
    sample = next((block for block in _blocks(file) if not block.isascii()), None)
    if sample is None:
        return "utf-8"
    from charset_normalizer import from_bytes

    # With no chunk to judge by its looks, it takes the first encoding in which all bytes are valid.
    # By its looks, a short "€5" in UTF-8 would be read as Windows-1252.
    found = from_bytes(
        sample, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    return codecs.lookup(found.encoding if found else "utf-8").name


def _blocks(file: BinaryIO) -> Iterator[bytes]:
    """None of them ends inside a character."""
    file.seek(0)
    while block := file.read(_BLOCK + _OVERLAP):
        end = next(_GOING_ON.finditer(block, _BLOCK)).end()
        file.seek(end - len(block), os.SEEK_CUR)
        yield block[:end]


def refuse_damaged_utf8(file: BinaryIO, name: object) -> None:
    """Raise at the first bad line of a file that is mostly UTF-8. Another encoding would pass."""
    good = bad = lines = first = 0
    for block in _blocks(file):
        text = block.decode(errors="surrogateescape")
        if not first and (found := re.search("[\udc80-\udcff]", text)):
            first = lines + text.count("\n", 0, found.start()) + 1
        sound = len(block.decode(errors="ignore"))
        bad, good = bad + len(text) - sound, good + sound - len(block.decode("ascii", "ignore"))
        lines += block.count(b"\n")
    if 0 < bad <= 2 * good:
        raise FileError(f"{name}, line {first}: this is not UTF-8, though other lines are; mend it")


@contextmanager
def failing_as(action: str, path: object) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise FileError(f"cannot {action} {path}: {error.strerror or error}") from None


@contextmanager
def decoding(
    file: BinaryIO,
    name: object,
    encoding: str | None = None,
    newline: str | None = "",
    hint: str = "",
) -> Iterator[io.TextIOWrapper]:
    """A seekable file as text. It remarks on an encoding that it had to assume."""
    try:
        chosen = codecs.lookup(encoding).name if encoding else encoding_of(file)
        text = io.TextIOWrapper(file, chosen, newline=newline)
    except LookupError:
        raise FileError(f"there is no encoding '{encoding}'") from None
    try:
        text.seek(0)
        if "\0" in text.read(4):  # UTF-32, or UTF-16 that has lost its mark or a byte.
            raise UnicodeError
        if chosen == ASSUMED and not encoding:
            refuse_damaged_utf8(file, name)
            remark(f"{name} was read as Windows-1252" + hint)
        text.seek(0)
        yield text
    except UnicodeError:
        if chosen == "utf-8":
            refuse_damaged_utf8(file, name)
        kinds = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise FileError(f"cannot read {name}: it is not text in {kinds}") from None
    finally:
        text.detach()


def read_text(path: Path, most: int, encoding: str | None = None) -> str:
    with failing_as("read", path), open_to_read(path) as file:
        return text_of(file, path, most, encoding)


def text_of(file: BinaryIO, name: object, most: int, encoding: str | None = None) -> str:
    with failing_as("read", name):
        data = file.read(most + 1)
    if len(data) > most:
        raise FileError(f"cannot read {name}: it is larger than the limit of {most:,} bytes")
    with decoding(io.BytesIO(data), name, encoding, newline=None) as text:
        return text.read().removeprefix("\ufeff")


def open_to_read(path: str | os.PathLike[str]) -> BinaryIO:
    if _read_files is not None:
        _read_files.add(os.fspath(path))
    return open(path, "rb")


def protect_what_is_read() -> None:
    """From now on this process, which runs one command, writes over no file that it has read."""
    global _read_files
    _read_files = set()


def refuse_to_overwrite(path: str | os.PathLike[str], *read: str | os.PathLike[str]) -> None:
    """Raise if the path is one of these files, or one that is protected."""
    if path != "-" and any(is_same_file(path, each) for each in (*read, *(_read_files or ()))):
        raise FileError(f"this would write over {path}, which this command reads")


def is_same_file(written: str | os.PathLike[str], read: str | os.PathLike[str]) -> bool:
    """Whether they are one regular file, under whatever names. `-` is standard output or input."""
    with suppress(OSError):
        target = 1 if written == "-" else written
        source = 0 if os.fspath(read) == "-" else read
        return os.path.isfile(target) and os.path.samefile(target, source)
    return False


def saved_like(original: bytes, text: str, name: object) -> bytes:
    """Text in the encoding of the `original` file, with its byte-order mark and line ends."""
    encoding = _UTF_16.get(original[:2]) or encoding_of(io.BytesIO(original))
    old = original.decode(encoding)
    endings, lines = re.findall("\r\n|\r|\n", old), text.split("\n")
    # A file may mix them, and then each line keeps its own for as long as no line has moved.
    if len(endings) != len(lines) - 1:
        endings = (endings[:1] or ["\n"]) * (len(lines) - 1)
    text = "\ufeff" * old.startswith("\ufeff") + "".join(map(str.__add__, lines, [*endings, ""]))
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        character = error.object[error.start]
        raise FileError(
            f"{name} is Windows-1252, which has no '{character}'; save it as UTF-8"
        ) from None


def rewrite_text(path: Path, text: str) -> None:
    """Put new text in a file, and keep the way in which it was saved."""
    with failing_as("read", path):
        data = saved_like(path.read_bytes(), text, path)
    with replacing(path, in_place=True) as file:
        file.write(data)


@contextmanager
def replacing(path: Path, in_place: bool = False) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete.

    With `in_place` that may be a file which the command has read.
    """
    if not in_place:
        refuse_to_overwrite(path)
    with failing_as("write", path):
        # /dev/stdout may lead to a file that the shell is appending to.
        if path.exists() and (not path.is_file() or str(path.parent) in ("/dev", "/dev/fd")):
            with path.open("ab") as device:
                yield device
            return
        if path.exists() and not os.access(path, os.W_OK):
            raise FileError(f"cannot write {path}: it is read-only")
        target = path.resolve()
        partial = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.partial")
        try:
            with partial.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
