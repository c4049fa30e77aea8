"""The graph kernels, against SciPy on seeded random graphs."""

import numpy as np
import pytest
from scipy.sparse import csgraph

from tubeplan.kernels.graph import Graph, group_by_key, label_components, run_floyd_warshall

NODE_COUNT = 60


@pytest.fixture(params=range(5))
def weights(request):
    generator = np.random.default_rng(request.param)
    matrix = generator.integers(1, 100, (NODE_COUNT, NODE_COUNT)).astype(float)
    matrix[generator.random(matrix.shape) > 0.025] = np.inf
    return matrix


def build_graph(weights, **options):
    tails, heads = np.isfinite(weights).nonzero()
    return Graph(NODE_COUNT, tails, heads, weights[tails, heads], **options)


def test_dijkstra_with_several_sources_and_a_limit(weights):
    expected = (csgraph.dijkstra(weights, indices=[0, 1]) + np.array([[5], [20]])).min(axis=0)
    distances, _ = build_graph(weights).run_dijkstra([0, 1], [5, 20], 200)
    assert distances.tolist() == np.where(expected <= 200, expected, np.inf).tolist()


def test_each_layer_counts_one_more_edge(weights):
    graph = build_graph(weights, layered_node_count=NODE_COUNT)
    layers = graph.run_dijkstra([0], [0], layer_count=3)[0].reshape(3, -1)
    assert layers[2].tolist() == (weights[0, :, None] + weights).min(axis=0).tolist()


def test_floyd_warshall(weights):
    expected = csgraph.dijkstra(weights)
    np.fill_diagonal(weights, 0)
    run_floyd_warshall(weights)
    assert weights.tolist() == expected.tolist()


def test_components(weights):
    components = label_components(NODE_COUNT, *np.isfinite(weights).nonzero())
    assert components.tolist() == csgraph.connected_components(weights)[1].tolist()


def test_a_key_out_of_range_is_refused():
    with pytest.raises(IndexError, match="from 0 to 2"):
        group_by_key([0, 3], 3)
