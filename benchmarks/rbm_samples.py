"""A default RBM on binarised Fashion-MNIST: `python -m benchmarks.rbm_samples [SEED ...]`."""

import sys
import time

import numpy as np
import widrow as wr

from .datasets import fashion_mnist


def main() -> None:
    (X, labels), (held_out, _) = fashion_mnist("train"), fashion_mnist("t10k")
    X, held_out = (X > 0.5).astype("f4"), held_out > 0.5
    centres = np.array([X[labels == label].mean(0) for label in range(10)])

    def likeness(images: np.ndarray) -> str:
        error = np.sqrt(np.mean((images.mean(0) - X.mean(0)) ** 2))
        nearest = ((centres**2).sum(1) - 2 * images @ centres.T).argmin(1)
        classes = np.round(100 * np.bincount(nearest, minlength=10) / len(images)).astype(int)
        return f"pixel means off by {error:.3f}, percent nearest to each class {classes}"

    print("300 test images:", likeness(held_out[:300]))
    for seed in map(int, sys.argv[1:] or "012"):
        start = time.process_time()
        rbm = wr.RBM(random_state=seed, n_threads=1).fit(X)
        seconds = time.process_time() - start
        print(f"seed {seed}, fitted in {seconds:.1f} s. 300 samples:", likeness(rbm.sample(300)))
        log_z = rbm.log_partition()
        likelihood = -rbm.free_energy(held_out).mean() - log_z.value
        print(f"  test log-likelihood {likelihood:.1f} +- {log_z.error:.1f} nats")


if __name__ == "__main__":
    main()
