"""Validates one case with pydantic, and puts it in the form that generated code reads."""

from collections.abc import Callable, Mapping
from functools import lru_cache, partial
from typing import Annotated, Any, Literal

from pydantic_core import SchemaValidator, core_schema

from rulelang.decimals import LARGEST_WHOLE
from rulelang.domains import Bool, Domain, Range, Value, quoted, show
from rulelang.errors import CaseError, listing, suggestion
from rulelang.program import Program, Variable

_REMEMBERED_SPELLINGS = 1024


def validator(inputs: Mapping[str, Variable]) -> SchemaValidator:
    """Gives a case's inputs, cleaned. It drops other keys, as to refuse them costs a third more."""

    def field(domain: Domain) -> core_schema.TypedDictField:
        other_spellings = core_schema.no_info_plain_validator_function(_reader(domain))
        choices = [_schema(domain), core_schema.none_schema(), other_spellings]
        return core_schema.typed_dict_field(
            core_schema.union_schema([*choices], mode="left_to_right")
        )

    fields = {name: field(each.domain) for name, each in inputs.items()}
    return SchemaValidator(core_schema.typed_dict_schema(fields, total=False))


def _reader(domain: Domain) -> Callable[[Any], Any]:
    """Only short spellings of listed values are remembered, so a service holds no one's data."""
    read = partial(_read, domain)
    if isinstance(domain, Range) or domain.open:
        return read
    remembered = lru_cache(_REMEMBERED_SPELLINGS, typed=True)(read)
    return lambda given: (remembered if _is_short(given) else read)(given)


def _is_short(given: object) -> bool:
    return len(given) <= 100 if type(given) is str else type(given) in (int, float, bool)


def _read(domain: Domain, given: object) -> Value | None:
    value = domain.read(given)
    return value if value is None or getattr(domain, "numeric", True) else show(value)


def _schema(domain: Domain) -> core_schema.CoreSchema:
    """The values that are clean already."""
    if isinstance(domain, Bool):
        return core_schema.bool_schema(strict=True)
    # A longer whole number may not fit a float, which the domain's reader finds out.
    number = core_schema.float_schema(
        strict=True, allow_inf_nan=False, gt=-LARGEST_WHOLE, lt=LARGEST_WHOLE
    )
    # Even when strict, pydantic takes whatever has a __float__, such as a float32 or np.True_.
    plain = core_schema.is_instance_schema((float, int))
    if isinstance(domain, Range):
        if domain.bounded and not domain.clamp:
            number |= {"ge": domain.low, "le": domain.high}
        return core_schema.chain_schema([plain, number])
    if domain.numeric:
        listed = [] if domain.open else [core_schema.literal_schema(list(domain.values))]
        return core_schema.chain_schema([plain, number, *listed])
    if not domain.values:
        return core_schema.none_schema()
    text = core_schema.str_schema(strict=True)
    return core_schema.chain_schema([text, core_schema.literal_schema(list(domain.by_text))])


def json_schema(inputs: Mapping[str, Variable]) -> dict[str, Any]:
    """A case in the rules' own spelling. Any input may be left out, or be null."""
    from pydantic import ConfigDict, Field, create_model

    def field(each: Variable) -> Any:
        default: dict[str, Any] = {"default": each.default}
        if each.default is None:
            default = {"default_factory": type(None)}  # Optional, with no default shown.
        examples = list(getattr(each.domain, "values", ())) * getattr(each.domain, "open", False)
        return _annotation(each.domain) | None, Field(
            alias=each.name,
            title=each.name,
            description=each.question,
            examples=examples or None,
            **default,
        )

    # An input's name need not be an identifier, and may be one of pydantic's own.
    fields = {f"input_{i}": field(each) for i, each in enumerate(inputs.values())}
    model = create_model("Case", __config__=ConfigDict(extra="forbid"), **fields)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **model.model_json_schema()}


def _annotation(domain: Domain) -> Any:
    from pydantic import Field

    if isinstance(domain, Bool):
        return bool
    if isinstance(domain, Range):
        is_limited = domain.bounded and not domain.clamp
        return Annotated[float, Field(ge=domain.low, le=domain.high)] if is_limited else float
    if not domain.open:
        return Literal[domain.values]
    if domain.numeric:
        return float
    return str | float if any(isinstance(each, float) for each in domain.values) else str


def cleaned(program: Program, case: Mapping[str, object], ignore_extra: bool) -> dict[str, Any]:
    """The case with each value in its domain's own spelling. Raises CaseError, with every fault."""
    if not hasattr(case, "items"):
        raise CaseError(f"a case maps input names to values; this is a {type(case).__name__}")
    clean: dict[str, Any] = {}
    faults = []
    for name, given in case.items():
        variable = program.variables.get(name)
        if variable is None or not variable.is_input:
            faults += [] if ignore_extra else [not_an_input(program, str(name))]
            continue
        try:
            clean[name] = _read(variable.domain, given)
        except ValueError as reason:
            faults.append(f"'{name}': {quoted(given)} {reason}")
    if faults:
        raise CaseError("; ".join(faults))
    return clean


def not_an_input(program: Program, name: str) -> str:
    if name in program.variables or name in program.lets:
        return f"'{name}' is worked out by the rules, so it cannot be given"
    inputs = [each.name for each in program.variables.values() if each.is_input]
    return f"'{name}' is not an input; " + suggestion(
        name, inputs, f"the inputs are {listing(inputs)}"
    )
