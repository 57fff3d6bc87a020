"""A GRU over whole sequences with episode resets, forward and backward, in one call each.

The cell is PyTorch's. With gates r, z, n, input x and state h:

    r = sigmoid(x Wr + h Ur + br)
    z = sigmoid(x Wz + h Uz + bz)
    n = tanh(x Wn + bn + r (h Un + bu))
    h' = n + z (h - n)

Each gate is a [B, H] array of its own, so that the elementwise loops are flat and vectorise.
"""

import numpy as np
from numpy import float32

from lookout.envs.arrays import Bools, Floats
from lookout.envs.compiled import kernel

_HALF, _ONE = float32(0.5), float32(1)
_BLOCK = 64  # Sequences that advance together; their working arrays stay in the cache.


@kernel
def _tanh(x: float32) -> float32:
    """Lambert's continued fraction to nine terms: within 1e-5, and free of library calls."""
    x = min(max(x, float32(-6.2)), float32(6.2))
    s = x * x
    above = (((s + float32(990)) * s + float32(135135)) * s + float32(4729725)) * s
    below = (((float32(45) * s + float32(13860)) * s + float32(945945)) * s + float32(16216200)) * s
    return x * (above + float32(34459425)) / (below + float32(34459425))


@kernel
def _carry(into: Floats, state: Floats, starts: Bools) -> None:
    """Copy a [B, H] state, with zeros in the rows that start an episode."""
    target, source = into.ravel(), state.ravel()
    for i in range(len(target)):
        target[i] = source[i]
    for row in range(len(starts)):
        if starts[row]:
            into[row] = 0


@kernel
def _add(total: Floats, term: Floats) -> None:
    target, source = total.ravel(), term.ravel()
    for i in range(len(target)):
        target[i] += source[i]


@kernel
def _activate(gate: Floats, from_state: Floats, bias: Floats) -> None:
    """gate = sigmoid(gate + from_state + bias)"""
    g, s, b = gate.ravel(), from_state.ravel(), bias.ravel()
    for i in range(len(g)):
        g[i] = _HALF + _HALF * _tanh(_HALF * (g[i] + s[i] + b[i]))


@kernel
def forward(
    outputs: Floats,  # [T, B, H] written
    gates: Floats,  # [T, 4, B, H] written: r, z, n, and u = h Un + bu
    inputs: Floats,  # [T, B, H]
    starts: Bools,  # [T, B]
    initial: Floats,  # [B, H]
    weights: Floats,  # [6, H, H] Wr, Wz, Wn, Ur, Uz, Un
    biases: Floats,  # [4, H] br, bz, bn, bu
) -> None:
    steps, batch, width = inputs.shape
    bias = np.empty((4, min(_BLOCK, batch), width), float32)
    for k in range(4):
        for row in range(bias.shape[1]):
            for unit in range(width):
                bias[k, row, unit] = biases[k, unit]
    bn, bu = bias[2].ravel(), bias[3].ravel()
    for low in range(0, batch, _BLOCK):
        high = min(low + _BLOCK, batch)
        state = np.empty((high - low, width), float32)
        product = np.empty_like(state)
        for t in range(steps):
            _carry(state, outputs[t - 1, low:high] if t else initial[low:high], starts[t, low:high])
            for k in range(3):
                np.dot(inputs[t, low:high], weights[k], gates[t, k, low:high])
            for k in range(2):
                np.dot(state, weights[3 + k], product)
                _activate(gates[t, k, low:high], product, bias[k])
            np.dot(state, weights[5], gates[t, 3, low:high])
            r, z = gates[t, 0, low:high].ravel(), gates[t, 1, low:high].ravel()
            n, u = gates[t, 2, low:high].ravel(), gates[t, 3, low:high].ravel()
            h, out = state.ravel(), outputs[t, low:high].ravel()
            for i in range(len(h)):
                u[i] += bu[i]
                n[i] = _tanh(n[i] + bn[i] + r[i] * u[i])
            for i in range(len(h)):
                out[i] = n[i] + z[i] * (h[i] - n[i])


@kernel
def backward(
    d_inputs: Floats,  # [T, B, H] written
    d_weights: Floats,  # [6, H, H] added to
    d_biases: Floats,  # [4, H] added to
    d_outputs: Floats,  # [T, B, H]
    outputs: Floats,
    gates: Floats,
    inputs: Floats,
    starts: Bools,
    initial: Floats,
    transposed: Floats,  # [6, H, H] each matrix of the weights, transposed
) -> None:
    steps, batch, width = inputs.shape
    square = np.empty((width, width), float32)
    for low in range(0, batch, _BLOCK):
        high = min(low + _BLOCK, batch)
        work = np.zeros((11, high - low, width), float32)
        state, d_state, product = work[0], work[1], work[2]
        d_gates, d_gates_total = work[3:7], work[7:]
        h, dh = state.ravel(), d_state.ravel()
        dr, dz = d_gates[0].ravel(), d_gates[1].ravel()
        dn, du = d_gates[2].ravel(), d_gates[3].ravel()
        for t in range(steps - 1, -1, -1):
            _carry(state, outputs[t - 1, low:high] if t else initial[low:high], starts[t, low:high])
            _add(d_state, d_outputs[t, low:high])
            r, z = gates[t, 0, low:high].ravel(), gates[t, 1, low:high].ravel()
            n, u = gates[t, 2, low:high].ravel(), gates[t, 3, low:high].ravel()
            for i in range(len(h)):
                dn[i] = dh[i] * (_ONE - z[i]) * (_ONE - n[i] * n[i])
            for i in range(len(h)):
                dz[i] = dh[i] * (h[i] - n[i]) * z[i] * (_ONE - z[i])
                dh[i] *= z[i]
            for i in range(len(h)):
                du[i] = dn[i] * r[i]
                dr[i] = du[i] * u[i] * (_ONE - r[i])
            _add(d_gates_total, d_gates)
            for k in range(3):
                np.dot(inputs[t, low:high].T, d_gates[k], square)
                _add(d_weights[k], square)
                np.dot(d_gates[k], transposed[k], product if k else d_inputs[t, low:high])
                if k:
                    _add(d_inputs[t, low:high], product)
                d_gate = d_gates[3 if k == 2 else k]
                np.dot(state.T, d_gate, square)
                _add(d_weights[3 + k], square)
                np.dot(d_gate, transposed[3 + k], product)
                _add(d_state, product)
            for row in range(high - low):
                if starts[t, low + row]:
                    d_state[row] = 0
        for k in range(4):
            for row in range(high - low):
                _add(d_biases[k], d_gates_total[k, row])
