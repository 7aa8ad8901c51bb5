"""Isomap (Tenenbaum, de Silva and Langford 2000): classical scaling of distances along a neighbour graph.

Distances are kept to at most `LANDMARKS` patients (de Silva and Tenenbaum 2003), so a model grows in line
with the rows and not with their square. Up to that many rows, it is plain Isomap.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from plurisk.core.encoding.encoder import Reduction
from plurisk.core.encoding.projection import Projection, leading_eigenvectors
from plurisk.core.parallel import map_blocks
from plurisk.core.values import Floats

LANDMARKS = 500

Singles = NDArray[np.float32]


@dataclass(frozen=True)
class Isomap(Reduction):
    """A new patient joins the graph at their nearest `points`, whose `geodesics` lead to the landmarks.

    The embedding is linear in the squares of those distances.
    """

    points: Singles
    geodesics: Singles
    neighbors: int
    embedding: Projection

    @classmethod
    def of(cls, columns: Floats, components: int, neighbors: int, seed: int) -> Self:
        # Identical patients would only be each other's neighbours.
        points = np.unique(_singles(columns), axis=0)
        neighbors = min(neighbors, len(points) - 1)
        landmarks = np.random.default_rng(seed).permutation(len(points))[:LANDMARKS]
        geodesics = scipy.sparse.csgraph.dijkstra(
            _graph(points, neighbors), directed=False, indices=landmarks
        ).T
        squares = np.square(geodesics)
        among = squares[landmarks]
        centred = among - among.mean(axis=0) - among.mean(axis=1)[:, None] + among.mean()
        values, vectors = leading_eigenvectors(-centred / 2, components)
        embedding = Projection.standardised(vectors / np.sqrt(values), squares)
        return cls(points, _singles(geodesics), neighbors, embedding)

    def apply(self, columns: Floats) -> Floats:
        from plurisk.core.encoding.isomap_kernels import nearest_points

        nearest, distances = nearest_points(_singles(columns), self.points, self.neighbors)
        geodesics = np.full((len(columns), self.geodesics.shape[1]), np.inf)
        for point, distance in zip(nearest.T, distances.T, strict=True):
            np.minimum(geodesics, self.geodesics[point] + distance[:, None], out=geodesics)
        return self.embedding.apply(np.square(geodesics))


def _singles(values: Floats) -> Singles:
    return np.ascontiguousarray(values.clip(-1e15, 1e15), dtype=np.float32)


def _graph(points: Singles, neighbors: int) -> Any:
    """Join each point to its neighbours, then each separate part to the closest other, until one is left."""
    from plurisk.core.encoding.isomap_kernels import nearest_points

    size = len(points)
    found = map_blocks(lambda rows: nearest_points(points[rows], points, neighbors + 1), size, 256)
    end, length = (np.concatenate(parts).ravel() for parts in zip(*found, strict=True))
    start = np.arange(size).repeat(neighbors + 1)
    while True:
        graph = scipy.sparse.csr_array(
            (length, (start.astype(np.int32), end.astype(np.int32))), shape=(size, size)
        )
        count, part = scipy.sparse.csgraph.connected_components(graph, directed=False)
        if count == 1:
            return graph
        for label in range(count):
            inside, outside = np.flatnonzero(part == label), np.flatnonzero(part != label)
            nearest, distances = nearest_points(points[inside], points[outside], 1)
            best = distances.argmin()
            start, end = np.append(start, inside[best]), np.append(end, outside[nearest[best]])
            length = np.append(length, distances[best])
