"""Makes room on a GPU for a fresh process's copy of a model that the caller already has there."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any


def is_on_a_gpu(value: object) -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and type(value) in (torch.Tensor, torch.nn.Parameter) and getattr(value, "is_cuda", False))


@contextlib.contextmanager
def on_the_host(storages: Sequence[Any]) -> Iterator[None]:
    """Tensors keep their identity, their views and their ties, since only their storage is emptied and filled again."""
    parked = []
    try:
        for storage in storages:
            parked.append((storage, storage.clone() if storage.device.type == "cpu" else storage.cpu()))
            storage.resize_(0)
        yield
    finally:
        for storage, copy in parked:
            storage.resize_(copy.nbytes())
            storage.copy_(copy)


@contextlib.contextmanager
def room_for_a_copy(tensors: Sequence[Any]) -> Iterator[None]:
    """They are moved only where a second copy would not fit, as that gives them new addresses."""
    storages = {(each.device, each.untyped_storage().data_ptr()): each.untyped_storage() for each in tensors}
    movable = [storage for storage in storages.values() if storage.resizable()]
    if not movable:
        yield
        return
    cuda, crowded = sys.modules["torch"].cuda, []
    cuda.empty_cache()
    for device in {storage.device for storage in movable}:
        own = [storage for storage in movable if storage.device == device]
        if 2 * sum(storage.nbytes() for storage in own) > cuda.mem_get_info(device)[0]:  # with room to work in
            crowded += own
    with on_the_host(crowded):
        cuda.empty_cache()
        yield
