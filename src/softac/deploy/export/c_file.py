"""A policy as one C99 file."""

import re
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from string import Template

import numpy as np

from softac import __version__
from softac.core.errors import SoftacError
from softac.core.files import writing
from softac.core.leaves import Leaf
from softac.core.types import HostArray
from softac.deploy.actor import Actor
from softac.deploy.export.c_body import Body, indent
from softac.deploy.export.check import require_agreement
from softac.deploy.export.program import memory_size, record_decision

COMPILERS = ("cc", "gcc", "clang")
LARGEST_STACK = 64 * 1024  # bytes; larger buffers are static

_FILE = Template("""\
/* A policy exported by softac $version. It is C99, needs only libm, and allocates nothing.
 *
 * ${prefix}_act reads a raw observation and writes the action, in the env's units. It checks
 * nothing. Hold each action for ${PREFIX}_ACTION_REPEAT env steps, or until a mask forbids it.
 * $storage
 * To use this file as a header, define ${PREFIX}_DECLARATIONS_ONLY before including it.
 *
 * env: $env
 * The leaves lie end to end, each in row-major order:
$layout
 */

$macros

#ifdef __cplusplus
extern "C" {
#endif

void ${prefix}_act(const float *observation, float *action);
$declarations
#ifdef __cplusplus
}
#endif

#ifndef ${PREFIX}_DECLARATIONS_ONLY

#include <math.h>

$signature
{
$body
}
$definitions
#endif
""")

_ACT = Template("void ${prefix}_act(const float *observation, float *action)")
_STEP = Template("void ${prefix}_step(float *memory, const float *observation, float *action)")

_HISTORY_DECLARATIONS = Template("""
/* ${prefix}_act keeps one episode's history. Call this at the start of each episode. */
void ${prefix}_reset(void);

/* For several episodes at once: each has ${PREFIX}_MEMORY_SIZE floats, all zero at its start. */
$signature;
""")

_HISTORY_DEFINITIONS = Template("""
static float ${prefix}_memory[${PREFIX}_MEMORY_SIZE];

void ${prefix}_reset(void)
{
    for (long i = 0; i < ${PREFIX}_MEMORY_SIZE; i++)
        ${prefix}_memory[i] = 0;
}

void ${prefix}_act(const float *observation, float *action)
{
    ${prefix}_step(${prefix}_memory, observation, action);
}
""")

_CHECKER = Template("""\
#include <stdio.h>
#include "policy.c"

int main(void)
{
    static float observation[${PREFIX}_OBSERVATION_SIZE], action[${PREFIX}_ACTION_SIZE];
    FILE *in = fopen("observations", "rb"), *out = fopen("actions", "wb");
    for (long step = 0; fread(observation, sizeof observation, 1, in); step++) {
#ifdef ${PREFIX}_MEMORY_SIZE
        if (step % $steps == 0)
            ${prefix}_reset();
#endif
        ${prefix}_act(observation, action);
        fwrite(action, sizeof action, 1, out);
    }
    return fclose(out);
}
""")


def checked_c(actor: Actor, prefix: str) -> bytes:
    if not isinstance(prefix, str) or not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix):
        raise SoftacError(
            f"The prefix {prefix!r} cannot start a name in C. Use a letter, and then letters, "
            "digits or underscores."
        )
    names = {"prefix": prefix, "PREFIX": prefix.upper()}
    source = _source(actor, names).encode("ascii")
    if compiler := next(filter(None, map(shutil.which, COMPILERS)), None):
        require_agreement(actor, partial(_run, compiler, source, names), "The C file")
    else:
        warnings.warn(
            f"The C file was not checked against the policy: none of {', '.join(COMPILERS)} is on "
            "the PATH.",
            stacklevel=1,
        )
    return source


def _source(actor: Actor, names: dict[str, str]) -> str:
    interface, memory = actor.interface, memory_size(actor)
    sides = {"observation": interface.observations.leaves, "action": interface.actions.leaves}
    inputs, outputs = (
        [(side, offset) for offset in _offsets(leaves)] + [("memory", 0)] * bool(memory)
        for side, leaves in sides.items()
    )
    body = Body(record_decision(actor), inputs, outputs)
    on_stack = body.buffer_bytes <= LARGEST_STACK
    buffers = [buffer if on_stack else f"static {buffer}" for buffer in body.buffers]
    storage = "on the stack" if on_stack else "static, so calls must not overlap"
    macros = {"ACTION_REPEAT": interface.action_repeat} | (
        {"MEMORY_SIZE": memory} if memory else {}
    )
    for side, leaves in sides.items():
        macros |= _macros(side, leaves)
    names = {**names, "signature": (_STEP if memory else _ACT).substitute(names)}
    return _FILE.substitute(
        names,
        version=__version__,
        env=_as_comment(repr(actor.env.name)),
        storage=f"Its buffers take {body.buffer_bytes:,} bytes, and are {storage}.",
        layout="\n".join(line for side in sides.items() for line in _layout(*side)),
        macros="\n".join(f"#define {names['PREFIX']}_{m} {value}" for m, value in macros.items()),
        declarations=_HISTORY_DECLARATIONS.substitute(names) if memory else "",
        definitions=_HISTORY_DEFINITIONS.substitute(names) if memory else "",
        body=indent("\n\n".join(map("\n".join, (body.constants, buffers, body.statements)))),
    )


def _offsets(leaves: Sequence[Leaf]) -> list[int]:
    return [*accumulate((leaf.size for leaf in leaves[:-1]), initial=0)]


def _macros(side: str, leaves: Sequence[Leaf]) -> dict[str, int]:
    macros = {f"{side.upper()}_SIZE": sum(leaf.size for leaf in leaves)}
    for leaf, offset in zip(leaves, _offsets(leaves), strict=True):
        if leaf.keys:
            name = f"{side}_{re.sub('[^A-Za-z0-9]', '_', leaf.name)}".upper()
            while f"{name}_OFFSET" in macros:
                name += "_"
            macros |= {f"{name}_OFFSET": offset, f"{name}_LENGTH": leaf.size}
    return macros


def _layout(side: str, leaves: Sequence[Leaf]) -> Iterator[str]:
    for leaf, offset in zip(leaves, _offsets(leaves), strict=True):
        bounds = f" from {min(leaf.low):.9g} to {max(leaf.high):.9g}" if leaf.low else ""
        place = f"{side}[{offset}..{offset + leaf.size - 1}]"
        text = f"{place:<24}{side}{leaf.subscript}: {leaf.kind}{bounds}, of shape {leaf.shape}"
        yield f" *   {_as_comment(text)}"


def _as_comment(text: str) -> str:
    """Without what could end or nest a comment, make a trigraph or join two lines."""
    return re.sub(r"[^ -~]|[*?\\]", lambda found: f"<U+{ord(found[0]):04X}>", text)


def _run(compiler: str, source: bytes, names: dict[str, str], observations: HostArray) -> HostArray:
    steps, episodes, _ = observations.shape
    with writing(Path(tempfile.gettempdir())), tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "policy.c").write_bytes(source)
        (folder / "check.c").write_text(_CHECKER.substitute(names, steps=steps))
        (folder / "observations").write_bytes(observations.swapaxes(0, 1).tobytes())
        _call(folder, compiler, "-std=c99", "-O1", "check.c", "-o", "check", "-lm")
        _call(folder, str(folder / "check"))
        actions = np.fromfile(folder / "actions", np.float32)
    return actions.reshape(episodes, steps, -1).swapaxes(0, 1)


def _call(folder: Path, *command: str) -> None:
    try:
        subprocess.run(command, cwd=folder, capture_output=True, errors="replace", check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SoftacError(
            f"The C file could not be checked, so nothing was written: {error} "
            f"{getattr(error, 'stderr', '')[-1000:]}\nRepair the compiler, or take it off the PATH "
            "to export unchecked. TMPDIR must allow programs to run."
        ) from error
