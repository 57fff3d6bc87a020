"""Where and how the networks compute: the device, threads, and torch's global generator."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import torch
from threadpoolctl import ThreadpoolController

from lookout.envs.base.errors import InputError


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep torch and BLAS to one thread each. On matrices this small, more only get in the way."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(threads)


@lru_cache(1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding them is slow, and only a new module can bring another."""
    return ThreadpoolController()


@contextmanager
def torch_seeded(seed: int) -> Iterator[None]:
    """Seed torch's global CPU generator, and put it back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def without_denormals() -> Iterator[None]:
    """Round the tiniest floats to 0 in this thread. Idle units breed them, and they are slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def device_named(name: str) -> torch.device:
    """The device for `--device`, once it is known to exist here."""
    kind, _, index = name.partition(":")
    if name != "cpu" and (kind != "cuda" or not (index or "0").isdecimal()):
        raise InputError(f"device must be cpu, cuda or cuda:N, not {name!r}.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"device {name!r} needs a CUDA GPU, and torch {torch.__version__} finds "
            f"{torch.cuda.device_count() or 'none'} here. Use --device cpu."
        )
    return torch.device(name)
