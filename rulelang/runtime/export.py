"""The graph of units as an ONNX model, which runs where rulelang is not installed."""

from collections.abc import Sequence

from rulelang.errors import RulelangError
from rulelang.ir.circuit import Circuit


def onnx_bytes(circuit: Circuit, names: Sequence[str], values_only: bool = False) -> bytes:
    """The model that gives the named variables."""
    try:
        import onnx  # noqa: F401
    except ImportError:
        raise RulelangError("writing ONNX needs the onnx library: pip install onnx") from None
    from rulelang.runtime.onnx_model import build_model

    return bytes(build_model(circuit, names, values_only).SerializeToString(deterministic=True))
