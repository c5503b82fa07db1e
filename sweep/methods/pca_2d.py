"""Two-dimensional PCA: `I U`, where U holds the leading eigenvectors of `sum(I' I)`."""

from sweep.arrays import Floats, Indices
from sweep.methods.basis import Basis, ColumnBasis
from sweep.methods.linalg import canonical, eigen, rank, scatter


def fit(centred: Floats, mean: Floats, labels: Indices, dim: int) -> Basis:
    values, axes = eigen(scatter(centred))
    count = min(dim, most := rank(values))
    return ColumnBasis(mean, canonical(axes)[:count], most, values[:count])
