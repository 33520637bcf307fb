import itertools

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from unbraid.independence.graph.clique.bounds import colouring_bound, spectral_bound
from unbraid.independence.graph.clique.exact import ExactSearch
from unbraid.independence.graph.clique.graph import Budget
from unbraid.independence.graph.clique.search import max_clique
from unbraid.support.errors import InputError


def random_graph(nodes, density, seed=0):
    upper = np.triu(np.random.default_rng(seed).random((nodes, nodes)) < density, 1)
    return upper | upper.T


def optimum(graph):
    return nx.max_weight_clique(nx.from_numpy_array(graph), weight=None)[1]


def assert_is_clique(graph, members):
    assert len(set(members)) == len(members)
    assert graph[np.ix_(members, members)].sum() == len(members) * (len(members) - 1)


@pytest.mark.parametrize("density", [0, 0.05, 0.3, 0.6, 0.8, 0.87, 0.93, 1])
def test_agrees_with_networkx(density):
    for seed, nodes in enumerate([1, 2, 3, 5, 8, *range(10, 36)]):
        graph = random_graph(nodes, density, seed)
        found, quick = max_clique(graph), max_clique(graph, seconds=0)
        assert found.proven
        assert found.size == found.upper_bound == len(found.members) == optimum(graph)
        assert quick.size <= found.size <= quick.upper_bound
        assert_is_clique(graph, found.members)
        assert_is_clique(graph, quick.members)


@pytest.mark.parametrize(("nodes", "density"), [(40, 0.8), (70, 0.5), (150, 0.5)])
def test_exact_search_and_bounds_stand_alone(nodes, density, monkeypatch):
    # Tiny slices make the search stop and go on at every kind of place.
    monkeypatch.setattr("unbraid.independence.graph.clique.graph._SLICE", 500)
    graph = random_graph(nodes, density)
    search = ExactSearch(graph, np.array([0]))
    assert search.run(Budget.of(600))
    assert_is_clique(graph, search.best)
    assert len(search.best) == optimum(graph) <= min(colouring_bound(graph), spectral_bound(graph))


def test_spectral_bound_meets_the_lovasz_number_of_known_graphs():
    assert spectral_bound(~nx.to_numpy_array(nx.petersen_graph(), dtype=bool)) == 4
    assert spectral_bound(~nx.to_numpy_array(nx.cycle_graph(31), dtype=bool)) == 15


def test_sparse_conflicts_are_solved_by_reductions_and_components():
    parts = [nx.cycle_graph(501), nx.path_graph(400), *[nx.petersen_graph()] * 20]
    graph = ~nx.to_numpy_array(nx.disjoint_union_all(parts), dtype=bool)
    found = max_clique(graph, seconds=60)
    assert (found.size, found.proven) == (250 + 200 + 20 * 4, True)
    assert graph[np.ix_(found.members, found.members)].all()


def test_a_hamming_graph_has_the_size_of_the_best_code():
    words = np.array(list(itertools.product([0, 1], repeat=8)))
    found = max_clique((words[:, None] != words).sum(axis=2) >= 4, seconds=60)
    assert (found.size, found.proven) == (16, True)


def test_an_unfinished_search_is_honest_and_repeatable(monkeypatch):
    # Little work and a distant deadline: the same search on a machine of any speed.
    monkeypatch.setattr("unbraid.independence.graph.clique.graph._WORK_A_SECOND", 1e6)
    graph = random_graph(400, 0.95)
    first, second = (max_clique(graph, seconds=100, random_state=3) for _ in range(2))
    quick = max_clique(graph, seconds=0)
    assert not first.proven
    assert quick.size < first.size < first.upper_bound < quick.upper_bound
    assert first.members.tolist() == second.members.tolist()
    assert_is_clique(graph, first.members)


def test_bounds_at_a_time_out_never_fall_below_the_optimum(monkeypatch):
    graph = random_graph(200, 0.8)
    best = max_clique(graph, seconds=600)
    monkeypatch.setattr("unbraid.independence.graph.clique.graph._WORK_A_SECOND", 1e6)
    cut_short = max_clique(graph, seconds=150)
    assert (best.proven, cut_short.proven) == (True, False)
    assert cut_short.size <= best.size <= cut_short.upper_bound < spectral_bound(graph)


def test_the_clock_ends_a_search_that_has_work_left(monkeypatch):
    monkeypatch.setattr("unbraid.independence.graph.clique.graph._WORK_A_SECOND", 1e18)
    assert not max_clique(random_graph(500, 0.9), seconds=0.1).proven


def test_other_forms_of_a_graph_and_no_change_to_it():
    graph = random_graph(30, 0.92) | np.eye(30, dtype=bool)
    kept = graph.copy()
    forms = [graph, graph.astype(float), graph.tolist(), sparse.csr_array(graph), graph.T]
    assert len({max_clique(form).size for form in forms}) == 1
    assert (graph == kept).all()
    assert max_clique(np.zeros((0, 0))).size == 0


@pytest.mark.parametrize(
    ("adjacency", "seconds", "cause"),
    [
        (np.ones((2, 3)), 1, "square"),
        ([[0, 1], [1]], 1, "square"),
        ([[0, 1], [0, 0]], 1, "symmetric"),
        ([[0, 0.5], [0.5, 0]], 1, "1 and 0"),
        ([[0, np.nan], [np.nan, 0]], 1, "1 and 0"),
        (np.broadcast_to(True, (10**5, 10**5)), 1, "limit"),
        (np.eye(2), -1, "time limit"),
        (np.eye(2), np.nan, "time limit"),
    ],
)
def test_bad_input_is_refused(adjacency, seconds, cause):
    with pytest.raises(InputError, match=cause):
        max_clique(adjacency, seconds=seconds)
