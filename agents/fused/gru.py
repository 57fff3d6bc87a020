"""A GRU over sequences with episode resets, forward and backward.

With input x, state h, dense layers W, [3, H + 1, H], and matrices U, [3, H, H]:

    r = sigmoid(Wr x + Ur h)        n = tanh(Wn x + r Un h)
    z = sigmoid(Wz x + Uz h)        h' = n + z (h - n)

Sequences are flat: [T * B, H], with row t * B + b. Each gate is an array of its own, so that the
elementwise loops are flat too.
"""

import numpy as np
from numpy import float32

from lookout.agents.fused import dense
from lookout.envs.arrays import Bools, Floats
from lookout.envs.compiled import kernel

HALF, ONE = float32(0.5), float32(1)

Trace = tuple[Floats, Floats, Floats, Floats, Floats]
"""What the backward pass needs: h, r, z, n and Un h."""


@kernel
def _tanh(x: float32) -> float32:
    """Lambert's continued fraction to nine terms: within 1e-5, and free of library calls."""
    x = min(max(x, float32(-6.2)), float32(6.2))
    s = x * x
    above = (((s + float32(990)) * s + float32(135135)) * s + float32(4729725)) * s
    below = (((float32(45) * s + float32(13860)) * s + float32(945945)) * s + float32(16216200)) * s
    return x * (above + float32(34459425)) / (below + float32(34459425))


@kernel
def _carry(into: Floats, source: Floats, starts: Bools) -> None:
    """Copy [B, H], with zeros in the rows that start an episode."""
    for row in range(len(into)):
        kept = dense.ZERO if starts[row] else ONE
        for unit in range(into.shape[1]):
            into[row, unit] = kept * source[row, unit]


@kernel
def _squash(gate: Floats, from_state: Floats) -> None:
    """gate = sigmoid(gate + from_state)"""
    g, s = gate.ravel(), from_state.ravel()
    for i in range(len(g)):
        g[i] = HALF + HALF * _tanh(HALF * (g[i] + s[i]))


@kernel
def _flat(trace: Trace) -> Trace:
    h, r, z, n, u = trace
    return h.ravel(), r.ravel(), z.ravel(), n.ravel(), u.ravel()


@kernel
def _blend(state: Floats, trace: Trace) -> None:
    """Finish n, which holds Wn x, and write the new state."""
    out, (h, r, z, n, u) = state.ravel(), _flat(trace)
    for i in range(len(out)):
        n[i] = _tanh(n[i] + r[i] * u[i])
    for i in range(len(out)):
        out[i] = n[i] + z[i] * (h[i] - n[i])


@kernel
def forward(
    inputs: Floats, starts: Bools, state: Floats, layers: Floats, matrices: Floats
) -> tuple[Floats, Trace]:
    """[T * B, H], [T * B], [B, H], W, U -> the states after each step, [T * B, H]"""
    r = dense.forward(inputs, layers[0], False)
    z = dense.forward(inputs, layers[1], False)
    n = dense.forward(inputs, layers[2], False)
    outputs, h, u = np.empty_like(r), np.empty_like(r), np.empty_like(r)
    for low in range(0, len(inputs), len(state)):
        now = slice(low, low + len(state))
        _carry(h[now], state, starts[now])
        dense.product(h[now], matrices[0], u[now])
        _squash(r[now], u[now])
        dense.product(h[now], matrices[1], u[now])
        _squash(z[now], u[now])
        dense.product(h[now], matrices[2], u[now])
        state = outputs[now]
        _blend(state, (h[now], r[now], z[now], n[now], u[now]))
    return outputs, (h, r, z, n, u)


@kernel
def _unblend(d_state: Floats, trace: Trace) -> None:
    """Overwrite each gate with the gradient before its activation, and dh with its direct part."""
    dh, (h, r, z, n, u) = d_state.ravel(), _flat(trace)
    for i in range(len(dh)):
        d_new = dh[i] * (ONE - z[i])
        dh[i] *= z[i]
        z[i] *= d_new * (h[i] - n[i])
        n[i] = d_new * (ONE - n[i] * n[i])
    for i in range(len(dh)):
        d_u = n[i] * r[i]
        r[i] = d_u * u[i] * (ONE - r[i])
        u[i] = d_u


@kernel
def backward(
    d_layers: Floats,  # added to
    d_matrices: Floats,  # added to
    inputs: Floats,
    starts: Bools,
    batch: int,
    layers: Floats,
    matrices: Floats,
    trace: Trace,  # used up
    d_outputs: Floats,
) -> Floats:
    """Give the gradient of the inputs. None flows to the first state."""
    h, r, z, n, u = trace
    back = (
        dense.transposed(matrices[0]),
        dense.transposed(matrices[1]),
        dense.transposed(matrices[2]),
    )
    dh = np.zeros((batch, inputs.shape[1]), float32)
    total, term = np.empty_like(dh), np.empty_like(dh)
    for low in range(len(inputs) - batch, -1, -batch):
        now = slice(low, low + batch)
        dense.add(dh, d_outputs[now])
        _unblend(dh, (h[now], r[now], z[now], n[now], u[now]))
        for k in range(3):
            dense.product((r, z, u)[k][now], back[k], term)
            dense.add(dh, term)
        _carry(total, dh, starts[now])
        dh, total = total, dh
    d_inputs = np.zeros_like(inputs)
    for k in range(3):
        dense.add(d_inputs, dense.backward(d_layers[k], inputs, layers[k], (r, z, n)[k]))
        dense.add_outer(d_matrices[k], h, (r, z, u)[k])
    return d_inputs
