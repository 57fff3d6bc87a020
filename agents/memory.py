"""A policy's memory: a recurrent cell run over sequences in which episodes start anew."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from lookout.agents import gru_kernel

MemoryKind = Literal["gru", "lstm", "none"]


class Memory(nn.Module):
    """No memory, and the interface of those that have one. S is `state_size`."""

    state_size = 0

    def forward(self, inputs: Tensor, starts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """[T, B, H], [T, B] true where the state is zeroed first, [B, S] -> [T, B, H], [B, S]"""
        return torch.zeros_like(inputs), state


class GRU(Memory):
    """Runs the fused kernel on a CPU, and `plain` anywhere else."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.state_size = width
        matrices = [nn.init.orthogonal_(torch.empty(width, width)) for _ in range(6)]
        self.weights = nn.Parameter(torch.stack(matrices))
        self.biases = nn.Parameter(torch.zeros(4, width))
        with torch.no_grad():  # Units start with a range of time scales, from 2 steps to about 20.
            self.biases[1] = torch.linspace(0, 3, width)

    def forward(self, inputs: Tensor, starts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        if not inputs.is_cpu:
            outputs = self.plain(inputs, starts, state)
        elif torch.is_grad_enabled():
            outputs = _FusedGRU.apply(inputs, starts, state, self.weights, self.biases)  # type: ignore[no-untyped-call]
        else:
            outputs, _ = _run_kernel(inputs, starts, state, self.weights, self.biases)
        return outputs, outputs[-1]

    def plain(self, inputs: Tensor, starts: Tensor, state: Tensor) -> Tensor:
        from_inputs = inputs[:, None] @ self.weights[:3] + self.biases[:3, None]  # [T, 3, B, H]
        outputs = []
        for (x_r, x_z, x_n), start in zip(from_inputs, starts, strict=True):
            state = state.masked_fill(start[:, None], 0)
            h_r, h_z, h_n = state @ self.weights[3:]
            new = torch.tanh(x_n + torch.sigmoid(x_r + h_r) * (h_n + self.biases[3]))
            state = new + torch.sigmoid(x_z + h_z) * (state - new)
            outputs.append(state)
        return torch.stack(outputs)


class LSTM(Memory):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.state_size = 2 * width
        self.cell = nn.LSTMCell(width, width)

    def forward(self, inputs: Tensor, starts: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        outputs = []
        for step_inputs, start in zip(inputs, starts, strict=True):
            output, cell = self.cell(step_inputs, state.masked_fill(start[:, None], 0).chunk(2, 1))
            state = torch.cat([output, cell], dim=1)
            outputs.append(output)
        return torch.stack(outputs), state


def make_memory(kind: MemoryKind, width: int) -> Memory:
    return Memory() if kind == "none" else {"gru": GRU, "lstm": LSTM}[kind](width)


def _arrays(*tensors: Tensor) -> list[Any]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


def _run_kernel(inputs: Tensor, *arguments: Tensor) -> tuple[Tensor, Tensor]:
    steps, batch, width = inputs.shape
    outputs, gates = torch.empty(steps, batch, width), torch.empty(steps, 4, batch, width)
    gru_kernel.forward(*_arrays(outputs, gates, inputs, *arguments))
    return outputs, gates


class _FusedGRU(torch.autograd.Function):
    """The kernel as an autograd step. No gradient flows to the initial state."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, starts: Tensor, state: Tensor, weights: Tensor, biases: Tensor
    ) -> Tensor:
        outputs, gates = _run_kernel(inputs, starts, state, weights, biases)
        ctx.save_for_backward(outputs, gates, inputs, starts, state, weights)
        return outputs

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor | None, ...]:
        outputs, gates, inputs, starts, state, weights = ctx.saved_tensors
        d_inputs, d_weights = torch.empty(inputs.shape), torch.zeros(weights.shape)
        d_biases = torch.zeros(4, inputs.shape[-1])
        gru_kernel.backward(
            *_arrays(d_inputs, d_weights, d_biases, d_outputs, outputs, gates),
            *_arrays(inputs, starts, state, weights.mT),
        )
        return d_inputs, None, None, d_weights, d_biases
