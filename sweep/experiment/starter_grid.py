"""The features, methods and fusion that `sweep init` writes.

Every data set gets the same grid, less the sizes that its images or training set are too small for.
"""

from collections.abc import Sequence

_PCA_DIMS = (10, 20, 40, 60, 100, 200)
_COLUMNS = (2, 4, 8, 16, 32)
_LBP_GRIDS = (1, 2, 4, 8, 16)
_LBP_BORDER = 4  # pixels that the default radius takes from each axis
_SMALLEST_CELL = 3  # pixels a side
_GABOR_SAMPLES = 8  # a side, at least

_PIXELS = """
# Chains of steps, each run on every image before the methods. A list of values is swept.
# Which chain is best depends on the data, so keep those that you are unsure of.
[features]
plain = []
light = ["tan_triggs"]  # evens out the lighting; can harm where it is even already"""

_VECTORS = """\
texture = [{{ step = "lbp", grid = {coarse} }}]  # local binary patterns, in grid x grid cells
light_texture = ["tan_triggs", {{ step = "lbp", grid = {fine} }}]
wavelets = [{{ step = "gabor", stride = {stride} }}, "unit_length"]
light_wavelets = ["tan_triggs", {{ step = "gabor", stride = {stride} }}]"""

_FUSION = """
# Weighted sums of these methods' scores. Whatever is listed here needs its table above.
[fusion]
methods = [{members}]
members = 3  # each method's best three on dev; "all" fuses every combination, which takes longer
step = 0.1  # of the weights
norms = ["zscore"]

# For the verification paper's grid instead (pca, 2dpca, 2dlda and csa on plain pixels), delete
# everything from [features] on."""


def grid_text(shape: Sequence[int], training_images: int, has_gallery: bool) -> str:
    """The end of an experiment file, for images of this height and width."""
    side = min(shape)
    grids = [grid for grid in _LBP_GRIDS if _LBP_BORDER + _SMALLEST_CELL * grid <= side][-3:]
    pca = f'dims = {_up_to(_PCA_DIMS, training_images - 1)}\nmatchers = ["whitened_cosine"]'
    columns = f'dims = {_up_to(_COLUMNS, shape[1])}\nstrategies = ["concat"]'
    if has_gallery:
        svm = 'matchers = ["svm"]  # or "cosine", "euclidean"'
        methods, columns = {"pca": pca}, f"{columns}\n{svm}"
        on_vectors = f'method = "raw"  # the features as they are\n{svm}'
        coarse, fine = grids[:2], grids[-2:]
    else:
        # An SVM needs a gallery. PCA takes its place, and is slow on a pair list's many images.
        methods, columns = {}, f'{columns}\nmatchers = ["whitened_cosine"]'
        on_vectors = f'method = "pca"\n{pca}'
        coarse = fine = grids[:2][-1:]
    methods["2dpca"] = columns
    lines = [_PIXELS]
    if grids:
        stride = max(1, min(8, side // _GABOR_SAMPLES))
        lines.append(_VECTORS.format(coarse=coarse, fine=fine, stride=stride))
        for name, chain in (("histograms", "texture"), ("gabor", "wavelets")):
            methods[name] = f'{on_vectors}\nfeatures = ["{chain}", "light_{chain}"]'
    lines.append('# equalized = ["equalize"]\n')
    lines.append("# A method runs on every chain that it can take, unless it lists its features.")
    lines.append("\n\n".join(f"[methods.{name}]\n{keys}" for name, keys in methods.items()))
    lines.append('\n# [methods.2dlda]  # others: "lda", "csa" and "pca_fs"')
    if len(methods) > 1:
        lines.append(_FUSION.format(members=", ".join(f'"{name}"' for name in methods)))
    return "\n".join(lines)


def _up_to(sizes: Sequence[int], most: int) -> list[int]:
    return [size for size in sizes if size <= most] or [max(most, 1)]
