"""Small generated images under FERET names, as the real ones are licensed."""

from collections import Counter

from PIL import Image

from sweep.datasets.readers.synthetic import Synthetic, generate

SIZE = (36, 32)
EYES = "10.4 14 20.6 14"  # where the generator draws them at this size


def write_feret_like(folder, names):
    """Write NAME.pgm for each name, and eyes.txt. A name starts with its subject's five digits."""
    counts = Counter(name[:5] for name in names)
    most = max(counts.values())
    only_frontal = dict.fromkeys(["illumination", "rotation", "expression", "occlusion"], 0)
    _, images = generate(Synthetic(subjects=len(counts), size=SIZE, frontal=most, **only_frontal))
    faces = dict(zip(counts, map(iter, images.reshape(-1, most, *SIZE)), strict=True))
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        Image.fromarray(next(faces[name[:5]])).save(folder / f"{name}.pgm")
    (folder / "eyes.txt").write_text("".join(f"{name} {EYES}\n" for name in names))
    return folder
