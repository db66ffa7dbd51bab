"""An auto-associative memory for faces: eigenfaces, completion, and old faces told from new.

    python examples/faces.py --faces orl_faces.npz --picture faces.png
    python examples/faces.py --generated

The file holds `images` (faces, height, width). The ORL faces are by the Olivetti Research
Laboratory (Samaria and Harter, 1994).
"""

import argparse
from pathlib import Path

import numpy as np
import widrow as wr


def generated_faces(count=120, height=56, width=46):
    """Cartoons: soft blobs for a head, hair, eyes, a nose and a mouth, each a little displaced."""
    rng = np.random.default_rng(0)
    y, x = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    features = np.array(  # across, down, half width, half height, brightness
        [
            [0.0, 0.0, 0.75, 0.95, 200],
            [0.0, -0.8, 0.6, 0.25, -90],
            [-0.3, -0.2, 0.13, 0.08, -130],
            [0.3, -0.2, 0.13, 0.08, -130],
            [0.0, 0.15, 0.08, 0.15, -50],
            [0.0, 0.5, 0.28, 0.07, -110],
        ]
    )
    faces = features * rng.normal(1, 0.12, (count, *features.shape))
    faces[..., :2] += rng.normal(0, 0.03, (count, len(features), 2))
    across, down, wide, high, brightness = np.moveaxis(faces, -1, 0)[..., None, None]
    blobs = brightness * np.exp(-((((x - across) / wide) ** 2 + ((y - down) / high) ** 2) ** 2))
    return blobs.sum(1) + rng.normal(0, 3, (count, height, width))


def draw(path, rows, shape):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.7 * len(rows)), layout="constrained")
    for axes, (title, images) in zip(figure.subplots(len(rows), 6), rows.items(), strict=True):
        axes[0].set_ylabel(title)
        for axis, image in zip(axes, images[:6], strict=True):
            axis.imshow(image.reshape(shape), cmap="gray")
            axis.set(xticks=[], yticks=[])
    figure.savefig(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--faces", type=Path, help="an .npz file with the array `images`")
    source.add_argument("--generated", action="store_true", help="use cartoon faces")
    parser.add_argument("--picture", type=Path, help="draw the results here (needs matplotlib)")
    args = parser.parse_args()

    images = generated_faces() if args.generated else np.load(args.faces)["images"]
    faces = np.random.default_rng(1).permutation(images.reshape(len(images), -1))
    old, new = np.array_split(faces, 2)
    memory = wr.AutoAssociator(center=True).fit(old)
    shares = np.cumsum(memory.eigenvalues_) / memory.eigenvalues_.sum()
    print(f"{len(old)} faces of {old.shape[1]} pixels give {len(shares)} eigenfaces;")
    print(f"the first {np.searchsorted(shares, 0.9) + 1} hold 90% of the variance.\n")

    known = np.arange(old.shape[1]) < 0.4 * old.shape[1]
    completed = {}
    for name, group in (("old", old), ("new", new)):
        completed[name] = memory.recall(group * known, known)
        error = np.sqrt(np.mean((completed[name] - group)[:, ~known] ** 2))
        print(f"From the top 40% of {name} faces, the rest is off by {error:.2g} grey levels.")

    print("\nMean cosine between a face and its recall, and how often an old face beats a new one:")
    for steps in (1, 10, 100, None):
        seen, unseen = (memory.cosines(group, steps=steps) for group in (old, new))
        stage = "in the limit" if steps is None else f"at Widrow-Hoff step {steps}"
        wins = np.mean(seen[:, None] > unseen)
        print(f"  {stage:24} old {seen.mean():.3f}  new {unseen.mean():.3f}  {wins:.0%}")
    print(f"Left out in turn, the old faces score {memory.leave_one_out_cosines(old).mean():.3f}.")

    if args.picture:
        rows = {
            "eigenfaces": memory.components_,
            "old, occluded": old * known,
            "old, completed": completed["old"],
            "new": new,
            "new, recalled": memory.recall(new),
        }
        draw(args.picture, rows, images.shape[1:])


if __name__ == "__main__":
    main()
