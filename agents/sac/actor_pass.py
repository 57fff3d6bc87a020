"""An actor's pass over sequences, with a way back for the gradient."""

from collections.abc import Callable

import torch

from lookout.agents.fused import networks as twins
from lookout.agents.networks import Actor
from lookout.envs.arrays import Bools, Floats

Backward = Callable[[Floats], None]
"""Adds to the actor's gradient, given that of its outputs. It can be called once."""


def actor_pass(
    actor: Actor, inputs: Floats, starts: Bools, memory: Floats
) -> tuple[Floats, Floats, Backward]:
    """[T * B, D], [T * B], [B, S] -> outputs [T * B, size], features [T * B, H]"""
    if not actor.fused:
        return _through_autograd(actor, inputs, starts, memory)
    weights = actor.arrays()
    outputs, features, trace = twins.actor_forward(weights, inputs, starts, memory)

    def backward(d_outputs: Floats) -> None:
        twins.actor_backward(
            actor.arrays("grad"), weights, inputs, starts, len(memory), features, trace, d_outputs
        )

    return outputs, features, backward


def _through_autograd(
    actor: Actor, inputs: Floats, starts: Bools, memory: Floats
) -> tuple[Floats, Floats, Backward]:
    device, count = actor.emit.device, len(memory)
    arguments = inputs.reshape(-1, count, inputs.shape[1]), starts.reshape(-1, count), memory
    outputs, features, _ = actor(*(torch.from_numpy(array).to(device) for array in arguments))
    outputs, features = outputs.flatten(0, 1), features.flatten(0, 1)

    def backward(d_outputs: Floats) -> None:
        outputs.backward(torch.from_numpy(d_outputs).to(device))

    return outputs.numpy(force=True), features.numpy(force=True), backward
