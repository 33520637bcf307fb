"""The clique search on nine DIMACS graphs and two random ones, beside three exact solvers.

    python benchmarks/clique.py [--only dimacs|random] [--no-peers] [--seeds N]

The peers are igraph, networkx and the cliquer program; one that is not installed is skipped. Each
gets the same time limit as unbraid. Loading a library or a graph is not timed, except for cliquer,
which reads a file.
"""

import argparse
import multiprocessing
import re
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec

import numpy as np
from common import DATA, machine

from unbraid import max_clique

BEST_KNOWN = {
    "brock200_2": 12,
    "brock200_4": 17,
    "keller4": 11,
    "hamming8-4": 16,
    "C125.9": 34,
    "C250.9": 44,
    "p_hat300-3": 36,
    "san200_0.9_1": 70,
    "gen200_p0.9_44": 44,
}
RANDOM = ((256, 0.7), (1024, 0.4))
DIMACS_SECONDS, RANDOM_SECONDS = 5, 15


def dimacs_graph(name):
    lines = [line.split() for line in (DATA / "graphs" / f"{name}.clq").read_text().splitlines()]
    nodes = next(int(line[2]) for line in lines if line[:1] == ["p"])
    first, second = np.array([line[1:] for line in lines if line[:1] == ["e"]], int).T - 1
    graph = np.zeros((nodes, nodes), bool)
    graph[first, second] = graph[second, first] = True
    return graph


def random_graph(nodes, density, seed):
    upper = np.triu(np.random.default_rng(seed).random((nodes, nodes)) < density, 1)
    return upper | upper.T


def solve_in_python(peer, graph, pipe):
    edges = np.argwhere(np.triu(graph)).tolist()
    if peer == "igraph":
        import igraph

        solve = igraph.Graph(len(graph), edges).clique_number
    else:
        import networkx

        loaded = networkx.Graph(edges)

        def solve():
            return networkx.max_weight_clique(loaded, weight=None)[1]

    pipe.send("loaded")
    pipe.send(solve())


def run_library(peer, graph, seconds):
    """The optimum and the time taken, or None. A child process can be stopped at the limit."""
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.Process(target=solve_in_python, args=(peer, graph, theirs))
    child.start()
    theirs.close()
    try:
        ours.recv()
        start = time.perf_counter()
        return (ours.recv(), time.perf_counter() - start) if ours.poll(seconds) else None
    finally:
        child.kill()
        child.join()


def run_cliquer(_, graph, seconds):
    edges = np.argwhere(np.triu(graph)) + 1
    with tempfile.NamedTemporaryFile("w") as file:
        np.savetxt(file, edges, "e %d %d", header=f"p edge {len(graph)} {len(edges)}", comments="")
        file.flush()
        start = time.perf_counter()
        try:
            command = ["cliquer", "--unweighted", "-q", "-q", file.name]
            printed = subprocess.check_output(command, text=True, timeout=seconds)
        except subprocess.TimeoutExpired:
            return None
        return int(re.search(r"size=(\d+)", printed)[1]), time.perf_counter() - start


def installed_peers():
    peers = {name: run_library for name in ("igraph", "networkx") if find_spec(name)}
    return peers | ({"cliquer": run_cliquer} if shutil.which("cliquer") else {})


def compare(name, graph, seconds, best_known, peers, seed):
    """Print one row, and say whether the target was met: the best known size, or else a proof."""
    start = time.perf_counter()
    found = max_clique(graph, seconds=seconds, random_state=seed)
    took = time.perf_counter() - start
    members = np.ix_(found.members, found.members)
    assert graph[members].sum() == found.size * (found.size - 1), "not a clique"
    cells = [name, best_known or "", found.size, "proven" if found.proven else found.upper_bound]
    cells.append(f"{took:.2f} s")
    for peer, run in peers.items():
        if outcome := run(peer, graph, seconds):
            assert found.size <= outcome[0] <= found.upper_bound, f"{peer} disagrees"
            cells.append(f"{outcome[1]:.2f} s ({outcome[1] / took:.1f}×)")
        else:
            cells.append(f"over {seconds} s")
    print_row(cells)
    return took <= seconds and (found.size >= best_known if best_known else found.proven)


def print_row(cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def cases(only, seed):
    if only != "random":
        for name, best in BEST_KNOWN.items():
            yield name, dimacs_graph(name), DIMACS_SECONDS, best
    if only != "dimacs":
        for shape in RANDOM:
            yield f"G{shape}", random_graph(*shape, seed), RANDOM_SECONDS, None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", choices=["dimacs", "random"])
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--seeds", type=int, default=1, help="of the search and the random graphs")
    options = parser.parse_args()
    peers = {} if options.no_peers else installed_peers()
    max_clique(random_graph(50, 0.5, 0))

    print(machine(), end="\n\n")
    header = ["Graph", "Best known", "Found", "Upper bound", "unbraid", *peers]
    print_row(header)
    print_row(["---"] * len(header))
    missed = []
    for seed in range(options.seeds):
        missed += [case[0] for case in cases(options.only, seed) if not compare(*case, peers, seed)]
    print(f"\nMissed: {', '.join(missed)}" if missed else "\nEvery target is met.")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
