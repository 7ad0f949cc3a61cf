"""Reads the XML of a DMN file, of any version, with the files that it imports and its types."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from rulelang.base import limits
from rulelang.base.files import failing_as, open_to_read, text_of
from rulelang.errors import FileError, Source, Span, listing
from rulelang.importers.dmn.values import BOOL, DATE, NUMBER, TEXT, Refusal
from rulelang.importers.messages import broken

ANY, INTEGER = "any", "integer"
_KINDS = {"string": TEXT, "boolean": BOOL, "date": DATE, "integer": INTEGER, "long": INTEGER}
_KINDS |= {"int": INTEGER, "number": NUMBER, "double": NUMBER, "decimal": NUMBER}
_KINDS |= dict.fromkeys(("", "any", "<undefined>", "context", "list", "collection", "json"), ANY)
_LOGIC = "literalExpression decisionTable context invocation list relation functionDefinition"
_LOGIC += " conditional filter for some every"
_NAMING = "itemComponent output column formalParameter variable"


@dataclass(eq=False)
class Element:
    """An XML element. Tags have no namespace, as that differs between versions."""

    tag: str
    attributes: dict[str, str]
    span: Span
    model: "Model"
    parent: "Element | None"
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list)
    _found: dict[str, list["Element"]] = field(default_factory=dict)

    def __getitem__(self, key: str) -> str:
        return " ".join(self.attributes.get(key, "").split())

    def all(self, tags: str) -> list["Element"]:
        if tags not in self._found:
            self._found[tags] = [each for each in self.children if each.tag in tags.split()]
        return self._found[tags]

    def first(self, tags: str) -> "Element | None":
        return next(iter(self.all(tags)), None)

    def one(self, tags: str) -> "Element":
        if found := self.first(tags):
            return found
        raise Refusal(f"its <{self.tag}> has no <{tags.split()[0]}>")

    def text(self, tags: str = "text") -> str:
        return "\n".join("".join(each.pieces).strip() for each in self.all(tags)).strip()

    @property
    def name(self) -> str:
        return self["name"] or self["label"] or self["id"]

    @property
    def owner(self) -> str:
        """The name of the decision, knowledge model or context entry that holds this."""
        holder = self.parent
        if not holder or not holder.parent:
            return ""
        return holder["name"] or (holder.first("variable") or holder)["name"] or holder.owner

    @property
    def logic(self) -> "Element | None":
        return self.first(_LOGIC)

    @property
    def expressions(self) -> list["Element"]:
        return self.all(_LOGIC)

    @property
    def type(self) -> "Type":
        return self.model.type((self.first("variable") or self)["typeRef"])


@dataclass(frozen=True)
class Type:
    kind: str
    """A kind of value, or else the name of a type that rules do not have."""
    fields: Mapping[str, "Type"] = field(default_factory=dict)
    is_list: bool = False
    allowed: Element | None = None

    @property
    def is_timed(self) -> bool:
        return bool(re.search(r"(?i)^(date ?(and )?)?time$|^(days?|years?).*duration$", self.kind))


@contextmanager
def blaming(element: Element, text: str = "") -> Iterator[None]:
    """Place a refusal at the innermost element that it comes from."""
    try:
        yield
    except Refusal as refusal:
        if not refusal.span:
            refusal.span, refusal.expression = element.span, " ".join(text.split())
        raise


def text_in(file: Any, name: object, encoding: str | None = None) -> str:
    """A buffered file's text, in this `encoding`, or else the one that its XML states or shows."""
    with failing_as("read", name):
        # Unicode is better told from the bytes.
        found = re.match(rb"""<\?xml[^>]*encoding=["'](?!(?i:utf))([\w-]+)""", file.peek(200))
    stated = found[1].decode() if found else None
    return text_of(file, name, limits.FILE_CHARACTERS, encoding or stated)


def read_source(path: Path, encoding: str | None = None) -> Source:
    with failing_as("read", path), open_to_read(path) as file:
        return Source(str(path), text_in(file, path, encoding))


class Model:
    def __init__(self, source: Source, folder: Path | None, loaded: dict[str, "Model"]) -> None:
        """`loaded` has the models read so far, by namespace."""
        self._source, self._folder, self._loaded = source, folder, loaded
        self._types: dict[Element, Type] = {}
        self._open: list[Element] = []
        self.fields: set[str] = set()
        self._parser = DefusedXMLParser(target=self, forbid_dtd=True)
        try:
            self._parser.feed(source.text)
            self._parser.close()
        except ParseError as error:
            message = f"this is not well-formed XML: {ErrorString(error.code)}"
            raise broken(self._line(*error.position), message, "is the file complete?") from None
        except DefusedXmlException:
            message = "a DMN file may have no DOCTYPE and no entities"
            raise broken(self._line(1, 0), message, "remove them") from None
        if self.root.tag != "definitions" or not (loaded or self.root.all("decision")):
            raise broken(self.root.span, "this file has no DMN decision", "is it a DMN model?")
        loaded[self.root["namespace"]] = self
        self.by_id = {each["id"]: each for each in self.root.children}

    def _line(self, line: int, column: int) -> Span:
        starts = self._source.line_starts
        start = starts[min(line, len(starts)) - 1] + column
        return Span(self._source, start, start + 1)

    # The XML parser calls these three.

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        expat: Any = self._parser.parser
        span = self._line(expat.CurrentLineNumber, expat.CurrentColumnNumber)
        if len(self._open) >= limits.NESTING:
            raise broken(span, f"this nests more than {limits.NESTING} levels deep", "split it up")
        own = {re.sub(r"{.*}(?=inputVariable)", "", key): v for key, v in attributes.items()}
        parent = self._open[-1] if self._open else None
        self._open.append(element := Element(tag.rpartition("}")[2], own, span, self, parent))
        if parent:
            parent.children.append(element)
        else:
            self.root = element
        if element.tag in _NAMING.split() and element.name:
            self.fields.add(element.name)

    def data(self, text: str) -> None:
        self._open[-1].pieces.append(text)

    def end(self, tag: str) -> None:
        self._open.pop()

    @cached_property
    def engine(self) -> str:
        """`camunda` (7), `zeebe` (Camunda 8) or `flowable`, which have ways of their own."""
        opening = self._source.text[self.root.span.start :].partition(">")[0]
        if re.search(r"flowable\.org|activiti\.org", opening):
            return "flowable"
        if "Camunda Cloud" in opening:
            return "zeebe"
        return "camunda" if re.search(r"camunda\.org|operaton\.org", opening) else ""

    def imported(self, namespace: str) -> "Model":
        if namespace not in self._loaded:
            imports = [each for each in self.root.all("import") if each["namespace"] == namespace]
            stated = [re.split(r"[/\\]", each["locationURI"])[-1] for each in imports]
            found = dict(self._beside(namespace, stated))
            chosen = [name for name in stated if name in found] or list(found)
            if len(chosen) != 1:
                which = f"each of {listing(chosen)}" if chosen else "no file beside the model"
                raise Refusal(f"it imports {namespace}, and {which} has that namespace")
            Model(found[chosen[0]], self._folder, self._loaded)
        if namespace not in self._loaded:
            raise Refusal(f"it imports {namespace}, and no file beside the model defines it")
        return self._loaded[namespace]

    def _beside(self, namespace: str, stated: list[str]) -> Iterator[tuple[str, Source]]:
        files = sorted(self._folder.iterdir()) if self._folder else []
        models = (each for each in files if each.suffix.lower() == ".dmn" or each.name in stated)
        claim = (
            rf"""<([\w.-]+:)?definitions\b[^>]*\snamespace\s*=\s*["']{re.escape(namespace)}["']"""
        )
        for path in islice(models, limits.USED_FILES):
            with suppress(FileError):
                if path.is_file() and path.resolve().parent == path.parent.resolve():
                    source = read_source(path)
                    if re.search(claim, source.text):
                        yield path.name, source

    def target(self, link: Element) -> Element:
        """The element that a requirement points at."""
        namespace, _, key = link["href"].rpartition("#")
        model = self.imported(namespace) if namespace else self
        if key not in model.by_id:
            raise Refusal(f"it requires '{link['href']}', which the model does not have")
        return model.by_id[key]

    def type(self, reference: str) -> Type:
        # DMN 1.1 puts an XML prefix before a type, and later versions the name of an import.
        name = re.split("[:}]", reference)[-1]
        for each in self.root.all("itemDefinition"):
            if each.name in (reference, name):
                return self._defined(each)
        if kind := _KINDS.get(name.lower().removeprefix("feel.")):
            return Type(kind)
        for each in self.root.all("import"):
            if name.startswith(f"{each['name']}.") or name != reference or not each["name"]:
                other, own = self.imported(each["namespace"]), name.removeprefix(f"{each['name']}.")
                self.fields |= other.fields
                for definition in other.root.all("itemDefinition"):
                    if definition.name == own:
                        return other._defined(definition)
        return Type(name)

    def _defined(self, definition: Element) -> Type:
        if definition not in self._types:
            self._types[definition] = Type(f"{definition.name}, which contains itself")
            fields = {each.name: self._defined(each) for each in definition.all("itemComponent")}
            reference = definition.text("typeRef") or definition["typeRef"]
            base = Type(ANY, fields) if fields else self.type(reference)
            is_list = definition["isCollection"] == "true"
            allowed = definition.first("allowedValues" + " typeConstraint" * (not is_list))
            if is_list and base.is_list:
                base = Type("list of lists")
            self._types[definition] = replace(
                base,
                is_list=is_list or base.is_list,
                allowed=allowed if allowed and allowed.text() else base.allowed,
            )
        return self._types[definition]
