"""The arrays of a state dict that torch saved: a zip of one pickle and raw storages."""

import io
import math
import zipfile
from typing import Any

import numpy as np

from softac.core.types import HostArray
from softac.deploy.sb3.pickles import PICKLE_START, Name, call_of, parse
from softac.deploy.sb3.zips import read_member

_ITEM_BYTES = 4


def read_tensors(saved: bytes, prefix: str) -> dict[str, HostArray]:
    """A module's float32 tensors whose names start with `prefix`, named without it."""
    storages = _Storages(saved)
    state = call_of(parse(storages.member("data.pkl")), "collections.OrderedDict")
    return {
        name.removeprefix(prefix): storages.tensor(record)
        for name, record in state.items.items()
        if isinstance(name, str) and name.startswith(prefix)
    }


def read_squared_gradients(saved: bytes, count: int) -> list[HostArray]:
    """Adam's running means of them, for the first `count` parameters."""
    storages = _Storages(saved)
    state = parse(storages.member("data.pkl"))["state"]
    return [storages.tensor(state[index]["exp_avg_sq"]) for index in range(count)]


class _Storages:
    def __init__(self, saved: bytes) -> None:
        if saved.startswith(PICKLE_START):
            raise ValueError("its weights are a bare pickle, as torch wrote them before 1.6")
        self._archive = archive = zipfile.ZipFile(io.BytesIO(saved))
        # torch does not compress, so an honest file's parts fit within it.
        self._size = self._unread = len(saved)
        self._folder = archive.namelist()[0].partition("/")[0]
        has_order = f"{self._folder}/byteorder" in archive.namelist()
        self._dtype = ">f4" if has_order and self.member("byteorder") == b"big" else "<f4"

    def member(self, name: str) -> bytes:
        content = read_member(self._archive, f"{self._folder}/{name}", self._size)
        self._unread -= len(content)
        if self._unread < 0:
            raise ValueError("its tensors claim more bytes than it has")
        return content

    def tensor(self, record: Any) -> HostArray:
        arguments = call_of(record, "torch._utils._rebuild_tensor_v2").arguments
        storage, offset, shape, strides = arguments[:4]
        _, kind, key, _, _ = call_of(storage, "persistent_id").arguments
        if kind != Name("torch.FloatStorage") or not isinstance(key, str):
            raise ValueError("its weights are not float32")
        numbers = (offset, *shape, *strides)
        if len(shape) > 8 or not all(type(n) is int and n >= 0 for n in numbers):
            raise ValueError("a tensor has an impossible layout")
        content = self.member(f"data/{key}")
        # A stride of 0 would let a few bytes stand for any number of entries.
        if math.prod(shape) * _ITEM_BYTES > len(content):
            raise ValueError("a tensor claims more entries than its storage has")
        steps = [stride * _ITEM_BYTES for stride in strides]
        view: HostArray = np.ndarray(shape, self._dtype, content, offset * _ITEM_BYTES, steps)
        return view.astype(np.float32)
