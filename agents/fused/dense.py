"""A dense layer, forward and backward. Its weights are [I + 1, O], with the bias as last row."""

import numpy as np
import scipy.linalg  # noqa: F401  (Numba's BLAS. Loaded now, so that thread limits can reach it.)
from numpy import float32

from lookout.envs.arrays import Floats
from lookout.envs.compiled import kernel

ZERO = float32(0)


@kernel
def add(total: Floats, term: Floats) -> None:
    """total += term, as one flat loop, which vectorises."""
    target, source = total.ravel(), term.ravel()
    for i in range(len(target)):
        target[i] += source[i]


@kernel
def product(left: Floats, right: Floats, out: Floats) -> None:
    """The matrix product, compiled once for all its callers."""
    np.dot(left, right, out)


@kernel
def forward(inputs: Floats, weights: Floats, rectify: bool) -> Floats:
    """[N, I] -> [N, O]"""
    outputs = np.empty((len(inputs), weights.shape[1]), float32)
    product(inputs, weights[:-1], outputs)
    bias, floor = weights[-1], ZERO if rectify else float32(-np.inf)
    for row in range(len(outputs)):
        for unit in range(len(bias)):
            value = outputs[row, unit] + bias[unit]
            outputs[row, unit] = floor if value < floor else value  # Unlike max, keeps NaN.
    return outputs


@kernel
def add_outer(total: Floats, left: Floats, right: Floats) -> None:
    """total += left.T @ right"""
    term = np.empty(total.shape, float32)
    np.dot(left.T, right, term)
    add(total, term)


@kernel
def learn(gradient: Floats, inputs: Floats, d_outputs: Floats) -> None:
    """Add to the gradient of the weights."""
    add_outer(gradient[:-1], inputs, d_outputs)
    d_bias = gradient[-1]
    for row in range(len(d_outputs)):
        for unit in range(len(d_bias)):
            d_bias[unit] += d_outputs[row, unit]


@kernel
def transposed(matrix: Floats) -> Floats:
    """A copy, since small products are fastest with both factors in row order."""
    result = np.empty((matrix.shape[1], matrix.shape[0]), float32)
    for row in range(result.shape[0]):
        for column in range(result.shape[1]):
            result[row, column] = matrix[column, row]
    return result


@kernel
def backward(gradient: Floats, inputs: Floats, weights: Floats, d_outputs: Floats) -> Floats:
    """Add to the gradient of the weights, and give that of the inputs."""
    learn(gradient, inputs, d_outputs)
    d_inputs = np.empty(inputs.shape, float32)
    product(d_outputs, transposed(weights[:-1]), d_inputs)
    return d_inputs


@kernel
def through_rectifier(d_outputs: Floats, outputs: Floats) -> Floats:
    """Zero the gradient, in place, where a rectified output was 0."""
    gradient, value = d_outputs.ravel(), outputs.ravel()
    for i in range(len(gradient)):
        gradient[i] = gradient[i] if value[i] > 0 else ZERO
    return d_outputs
