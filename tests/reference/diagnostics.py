"""Plain NumPy for the rank-normalised R-hat and bulk ESS of Vehtari and others (2021)."""

import numpy as np
import scipy.signal
import scipy.stats


def halves(chains):
    half = chains.shape[1] // 2
    return np.vstack([chains[:, :half], chains[:, -half:]])


def normal_scores(x):
    ranks = scipy.stats.rankdata(x).reshape(x.shape)
    return scipy.stats.norm.ppf((ranks - 3 / 8) / (x.size + 1 / 4))


def variances(z):
    """Among all samples, and within a half."""
    return z.var(1).mean() + z.mean(1).var(ddof=1), z.var(1, ddof=1).mean()


def rhat(chains):
    x = halves(chains)
    return max(
        np.sqrt(np.divide(*variances(normal_scores(y)))) for y in (x, np.abs(x - np.median(x)))
    )


def ess(chains):
    z = normal_scores(halves(chains))
    n = z.shape[1]
    total, within = variances(z)
    centered = z - z.mean(1, keepdims=True)
    products = sum(scipy.signal.correlate(row, row)[n - 1 :] for row in centered)
    rho = 1 - (within - products / z.size) / total
    rho[0] = 1
    pairs = rho[: max((n - 1) // 2, 1) * 2].reshape(-1, 2).sum(1)
    last = np.argmax(np.append(pairs[:-1], 0) <= 0)
    end = rho[2 * last] if pairs[last] >= 0 else max(rho[2 * last], 0)
    time = 2 * np.minimum.accumulate(pairs[:last]).sum() - 1 + end
    return z.size / max(time, 1 / np.log10(z.size))
