"""The actor and the critic of `lookout.agents.networks`, on flat sequences, [T * B, ...]."""

import numpy as np

from lookout.agents.fused import dense, gru
from lookout.envs.arrays import Bools, Floats
from lookout.envs.compiled import kernel

ActorWeights = tuple[Floats, Floats, Floats, Floats, Floats]
"""embed, the GRU's layers and matrices (both empty without memory), decide, emit"""
CriticWeights = tuple[Floats, Floats, Floats, Floats]
"""embed, recall, judge, emit"""
ActorTrace = tuple[Floats, Floats, Floats, gru.Trace]


@kernel
def actor_forward(
    weights: ActorWeights, inputs: Floats, starts: Bools, state: Floats
) -> tuple[Floats, Floats, ActorTrace]:
    """Give the outputs, the features, and a trace that begins with the states of the memory."""
    embed, layers, matrices, decide, emit = weights
    embedded = dense.forward(inputs, embed, True)
    features = embedded.copy()
    if len(layers):
        states, gates = gru.forward(embedded, starts, state, layers, matrices)
        dense.add(features, states)
    else:
        states, gates = state, (state, state, state, state, state)
    decided = dense.forward(features, decide, True)
    return dense.forward(decided, emit, False), features, (states, embedded, decided, gates)


@kernel
def actor_backward(
    gradients: ActorWeights,
    weights: ActorWeights,
    inputs: Floats,
    starts: Bools,
    batch: int,
    features: Floats,
    trace: ActorTrace,
    d_outputs: Floats,
) -> None:
    d_embed, d_layers, d_matrices, d_decide, d_emit = gradients
    _, layers, matrices, decide, emit = weights
    _, embedded, decided, gates = trace
    d_decided = dense.through_rectifier(dense.backward(d_emit, decided, emit, d_outputs), decided)
    d_features = dense.backward(d_decide, features, decide, d_decided)
    if len(layers):
        d_embedded = gru.backward(
            d_layers, d_matrices, embedded, starts, batch, layers, matrices, gates, d_features
        )
        dense.add(d_features, d_embedded)
    dense.learn(d_embed, inputs, dense.through_rectifier(d_features, embedded))


@kernel
def critic_forward(
    weights: CriticWeights, inputs: Floats, features: Floats
) -> tuple[Floats, Floats, Floats]:
    """Give the values, [N, 1], and the two hidden layers."""
    embed, recall, judge, emit = weights
    embedded = dense.forward(inputs, embed, False)
    dense.add(embedded, dense.forward(features, recall, False))
    dense.through_rectifier(embedded, embedded)
    judged = dense.forward(embedded, judge, True)
    return dense.forward(judged, emit, False), embedded, judged


@kernel
def critic_backward(
    gradients: CriticWeights,
    weights: CriticWeights,
    inputs: Floats,
    features: Floats,
    embedded: Floats,
    judged: Floats,
    d_values: Floats,
) -> None:
    d_embed, d_recall, d_judge, d_emit = gradients
    _, _, judge, emit = weights
    d_judged = dense.through_rectifier(dense.backward(d_emit, judged, emit, d_values), judged)
    d_embedded = dense.backward(d_judge, embedded, judge, d_judged)
    dense.through_rectifier(d_embedded, embedded)
    dense.learn(d_embed, inputs, d_embedded)
    dense.learn(d_recall, features, d_embedded)


@kernel
def critic_values(weights: CriticWeights, inputs: Floats, features: Floats) -> Floats:
    """[N], computed in blocks that stay in the cache."""
    values = np.zeros((len(inputs), 1), np.float32)
    for low in range(0, len(inputs), 512):
        block = slice(low, low + 512)
        dense.add(values[block], critic_forward(weights, inputs[block], features[block])[0])
    return values.ravel()
