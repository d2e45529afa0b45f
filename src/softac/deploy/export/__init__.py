"""A policy for machines without softac: an ONNX model, or a C file."""

from pathlib import Path

from softac.core.errors import SoftacError, how_to_install
from softac.core.files import write_atomically
from softac.deploy.actor import Actor
from softac.deploy.export.c_file import checked_c
from softac.deploy.policy_file import write_actor


def export(actor: Actor, path: Path, prefix: str | None) -> None:
    suffix = path.suffix.lower()
    if suffix not in (".onnx", ".c", ".safetensors"):
        raise SoftacError(
            f"Cannot tell what to write to {path}. End its name with .onnx, .c or .safetensors."
        )
    if suffix == ".c":
        write_atomically(path, checked_c(actor, "softac" if prefix is None else prefix))
    elif prefix is not None:
        raise SoftacError(f"A prefix names C functions, so it has no effect on {path}. Omit it.")
    elif suffix == ".onnx":
        write_atomically(path, _checked_onnx(actor))
    else:
        write_actor(path, actor)


def _checked_onnx(actor: Actor) -> bytes:
    try:
        from softac.deploy.export.onnx_model import checked_onnx
    except ImportError as error:
        raise SoftacError(
            f"An ONNX export needs onnx and onnxruntime ({error}). {how_to_install('onnx')}"
        ) from error
    return checked_onnx(actor)
