"""The facade: load a rule base, run a case through it, or compile it."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal

from rulelang.base import limits
from rulelang.base.collector import collector_paused
from rulelang.base.files import read_text, replacing
from rulelang.checker import check
from rulelang.checker.dependencies import cut_to
from rulelang.checker.modules import STANDARD
from rulelang.checker.program import Program, Variable
from rulelang.checker.spelling_out import sheets_of
from rulelang.checker.unrolling import unroll
from rulelang.errors import CaseError, Diagnostic, FileError, RowError, RulelangError, Source
from rulelang.result import LongResult, Result
from rulelang.runtime.cases import cleaned, fields_in
from rulelang.runtime.items import flattened, nested
from rulelang.runtime.model import Model
from rulelang.runtime.schema import json_schema
from rulelang.syntax import tree
from rulelang.tables.memory import read_named
from rulelang.values.domain import plain

if TYPE_CHECKING:
    from rulelang.runtime.network import Network

_SHORT_LIST, _MOST_UNROLLED = 64, 64
"""A case with a longer list runs as a table of one row."""


class RuleBase(Model):
    """A checked rule base. It is immutable, picklable and safe to share between threads."""

    def __init__(
        self,
        file: tree.File,
        program: Program,
        folder: Path | None,
        network: str = "evidence",
        temperature: float = 1.0,
    ) -> None:
        super().__init__(program, network, temperature)
        self.file, self.folder = file, folder
        self._unrolled: dict[object, RuleBase] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return RuleBase, (self.file, self.program, self.folder, self.network, self.temperature)

    def __repr__(self) -> str:
        return f"<RuleBase {', '.join(self.inputs)} → {', '.join(self.circuit.results)}>"

    def _repr_html_(self) -> str:
        from rulelang.report.notebook import rules_html

        return rules_html(self, dumps(self, self.folder))

    @cached_property
    def inputs(self) -> Mapping[str, Variable]:
        """The declaration of each input, by name."""
        return _shown(super().inputs)

    @cached_property
    def outputs(self) -> Mapping[str, Variable]:
        """The declaration of each output, by name."""
        return _shown(super().outputs)

    @property
    def warnings(self) -> list[Diagnostic]:
        return list(self.program.warnings)

    def run(
        self, case: Mapping[str, object], extra: Literal["forbid", "ignore"] = "forbid"
    ) -> Result:
        """Infer one case.

        Args:
            case: The inputs by name. An absent key has not been asked; None is "don't know".
            extra: Whether a key that is no input is an error, or is ignored.

        Returns:
            The outputs, and the way to every other variable and to explanations.

        Raises:
            CaseError: A value does not fit its domain.

        >>> loads("output total = net * 1.19").run({"net": 19.99})["total"]
        23.7881
        """
        runner = self.runner
        values = runner.quickly(case, extra == "ignore")
        if values is not None:
            return Result(self, case.copy(), values)  # type: ignore[attr-defined]
        if self.program.list_names:
            return self._run_lists(flattened(self.program, case), extra)
        if self.program.records:
            flat = dict(given := list(fields_in(self.program, case)))
            if len(flat) == len(given) and (values := runner.quickly(flat, False)) is not None:
                return Result(self, flat, values)
        checked = runner.read(case, extra == "ignore")
        return Result(self, checked, runner.results(checked))

    def _run_lists(self, flat: dict[str, Any], extra: Literal["forbid", "ignore"]) -> Result:
        lengths = [flat.get(name) or 1 for name in self.program.list_names]
        if max(lengths) <= _SHORT_LIST:
            return self.unrolled(*[1 << (n - 1).bit_length() for n in lengths]).run(flat, extra)
        items = {name: cell for name, cell in flat.items() if name not in self.program.list_names}
        flat = cleaned(self.program, items, extra == "ignore") | {
            n: flat[n] for n in flat.keys() - items.keys()
        }
        table = {name: [cell] for name, cell in nested(self.program.variables, flat).items()}

        def values_of(names: Iterable[str] | None) -> dict[str, Any]:
            try:
                columns = self.compile().run(table, names, missing=self.inputs.keys() - table)
            except RowError as error:
                raise CaseError(str(error).partition(": ")[2]) from None
            return {name: plain(column[0]) for name, column in columns.items()}

        return LongResult(self.program, flat, values_of, lambda: self.unrolled(*lengths))

    def unrolled(self, *sizes: int, tests: bool = False) -> "RuleBase":
        """The same rules with a variable for each item, for lists of up to these sizes.

        Args:
            sizes: One for each list, in the order of their declarations.
            tests: Whether to keep the tests, none of which may then name a later item.

        Returns:
            A rule base that takes a list's length in its place, and each item by its own name.
        """
        if (found := self._unrolled.get((sizes, tests))) is None:
            if sum(sizes) > limits.UNROLLED_ITEMS:
                most = f"{limits.UNROLLED_ITEMS:,} items"
                raise CaseError(f"a case with more than {most} has its outputs, but no details")
            with collector_paused():
                named = dict(zip(self.program.list_names, sizes, strict=True))
                program = unroll(self.program, named, self.program.tests * tests)
                found = RuleBase(self.file, program, self.folder)
            if len(self._unrolled) >= _MOST_UNROLLED:
                self._unrolled.clear()
            if max(sizes) <= _SHORT_LIST:
                self._unrolled[sizes, tests] = found
        return found

    def compile(self, network: str | None = None, temperature: float | None = None) -> "Network":
        """The network that runs tables. It makes its machine code when that first pays.

        Args:
            network: How probabilistic rules run: "evidence", "hypothesis" or "uncertainty". Under
                the last two, a variable that does not settle has the status `conflict`.
            temperature: How soft the decisions of the last two are.

        Returns:
            An object with `run`, `status` and `probabilities`.
        """
        return self.with_network(network, temperature)._compiled

    @cached_property
    def _compiled(self) -> "Network":
        from rulelang.runtime.network import Network

        return Network(self.engine, self)

    def to_onnx(
        self,
        path: str | os.PathLike[str] | None = None,
        goals: Iterable[str] | None = None,
        *,
        values_only: bool = False,
    ) -> bytes:
        """Write the rules as an ONNX model.

        Args:
            path: A file to write it to as well.
            goals: The variables to give; by default the outputs and the concluded inputs.
            values_only: Whether to leave out the statuses and probabilities.

        Returns:
            The model's bytes.
        """
        from rulelang.runtime.export import onnx_bytes

        names = self._chosen(goals)
        model = onnx_bytes(self._for_export(names).circuit, names, values_only)
        if path is not None:
            with replacing(Path(path)) as file:
                file.write(model)
        return model

    def to_sql(
        self,
        table: str,
        dialect: str = "duckdb",
        goals: Iterable[str] | None = None,
        *,
        missing: Collection[str] = (),
        values_only: bool = False,
    ) -> str:
        """Write the rules as one `SELECT`.

        Args:
            table: The name of the table to select from.
            dialect: duckdb, postgres, sqlite, spark, bigquery or snowflake.
            goals: The variables to give; by default the outputs and the concluded inputs.
            missing: The inputs that have no column on purpose.
            values_only: Whether to leave out the statuses and probabilities.

        Returns:
            A query that adds the results and an `error` column to the table's columns.

        Raises:
            RulelangError: SQL cannot say some part of the rules.
        """
        from rulelang.backends.sql.query import write_query
        from rulelang.runtime.sql_ports import describe

        names = self._chosen(goals)
        model = self._for_export(names)
        if sum(len(each.rows) for each in sheets_of(model.program)) > limits.SQL_OPERATIONS:
            raise RulelangError("a table is too long for one query; join it in the database")
        missing = set(missing) - (self.inputs.keys() - model.inputs.keys())
        return write_query(describe(model.circuit, names, missing, values_only), dialect, table)

    def _for_export(self, names: list[str]) -> Model:
        """A list or a test of text, which an export may refuse, counts only if these need it."""
        if not (self.program.list_names or self.circuit.measures):
            return self
        for name in names:
            self.circuit.port(name)  # Raises for an unknown name.
        return Model(cut_to(self.program, names), self.network, self.temperature)

    def _chosen(self, goals: Iterable[str] | None) -> list[str]:
        names = self.reported if goals is None else [goals] if isinstance(goals, str) else goals
        return list(dict.fromkeys(names))

    def plot(self, x: str | None = None, y: str | None = None, **options: Any) -> str:
        """The page of `report.plot_page`, which has the same options. A notebook shows it."""
        from rulelang.report import plot_page

        return plot_page(self, x, y, **options)

    def json_schema(self) -> dict[str, Any]:
        """The JSON Schema of a case: each input's type, range or values, question and default."""
        return json_schema(self.inputs, self.program.variables)

    def with_network(self, network: str | None, temperature: float | None = None) -> "RuleBase":
        """The same rules under another network.

        Args:
            network: How probabilistic rules run: "evidence", "hypothesis" or "uncertainty". Under
                the last two, a variable that does not settle has the status `conflict`.
            temperature: How soft the decisions of the last two are.

        Returns:
            A rule base; this one if nothing changes.
        """
        if network is None:
            network = self.network
        if temperature is None:
            temperature = self.temperature if network == self.network else 1.0
        if (network, temperature) == (self.network, self.temperature):
            return self
        return RuleBase(self.file, self.program, self.folder, network, temperature)


class Declaration(Variable):
    """A variable as users get it, which a notebook shows with a plot of its sets."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        from rulelang.report.notebook import variable_html

        return variable_html(self)


def _shown(variables: Mapping[str, Variable]) -> Mapping[str, Variable]:
    names = [each.name for each in fields(Variable)]
    return MappingProxyType(
        {name: Declaration(*(getattr(each, n) for n in names)) for name, each in variables.items()}
    )


def load(path: str | os.PathLike[str]) -> RuleBase:
    """Read and check a rule file.

    Args:
        path: The file.

    Returns:
        The rule base.

    Raises:
        RuleError: It has mistakes, which `.diagnostics` lists.
        FileError: It cannot be read.
    """
    path = Path(path)
    if path.suffix.lower() in (".fcl", ".fis", ".fll"):
        command = f"rulelang convert {path.name} -o {path.stem}.rules"
        raise FileError(f"{path} is another tool's fuzzy system; convert it first: {command}")
    source = Source(str(path), read_text(path, limits.FILE_CHARACTERS))
    with collector_paused():
        return RuleBase(*check(source, path, path.parent, read_named), path.parent.absolute())


def loads(
    text: str, folder: str | os.PathLike[str] | None = None, name: str = "<text>"
) -> RuleBase:
    """Check rule text.

    Args:
        text: The rules.
        folder: Where `use` looks; by default the current folder.
        name: What diagnostics call the text.

    Returns:
        The rule base.

    Raises:
        RuleError: It has mistakes, which `.diagnostics` lists.
    """
    if len(text) > limits.FILE_CHARACTERS:
        raise RulelangError(f"the text is longer than {limits.FILE_CHARACTERS:,} characters")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    base = None if folder is None else Path(folder).absolute()
    with collector_paused():
        return RuleBase(*check(Source(name, text), None, Path(folder or ""), read_named), base)


def dumps(rules: RuleBase, folder: str | os.PathLike[str] | None = None) -> str:
    """Print a rule base.

    Args:
        rules: The rule base.
        folder: Where the text will be kept, from which the paths in `use` are then written. Without
            one they are written in full, so that the text means the same anywhere.

    Returns:
        Canonical text, with its comments.
    """
    from rulelang.syntax.printer import print_file

    def relocated(node: tree.Statement) -> tree.Statement:
        if (
            not isinstance(node, (tree.Use, tree.Table))
            or node.path is None
            or rules.folder is None
            or str(node.path.value).startswith(STANDARD)
        ):
            return node
        path = os.path.normpath(rules.folder / str(node.path.value))
        path = path if folder is None else os.path.join(".", os.path.relpath(path, folder))
        return replace(
            node,
            path=tree.Literal(
                Path(path).as_posix() if folder is None else path.replace(os.sep, "/")
            ),
        )

    return print_file(replace(rules.file, statements=tuple(map(relocated, rules.file.statements))))
