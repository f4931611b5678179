"""The MDP rules as their pseudo-code has them, in float64 NumPy, on arrays [S, A] of one step."""

from types import SimpleNamespace

import numpy as np

H, S, A, K = 4, 3, 2, 1000


def step_statistics(rewards, squares, moves, ahead):
    """Return what the formulas need, from sums [S, A], transition counts [S, A, S] and V."""
    n = moves.sum(axis=-1)
    m = np.maximum(n, 1)
    p, r = moves / m[..., None], rewards / m
    reached = ahead[moves.any(axis=(0, 1))] if n.any() else np.zeros(1)
    x = SimpleNamespace(
        n=n, m=m, r=r, pv=p @ ahead, v=ahead, span=1 + np.ptp(reached), top=reached.max()
    )
    x.var = np.maximum(p @ ahead**2 - x.pv**2, 0)
    x.total_var = x.var + squares / m - r**2
    x.error = np.sqrt(x.total_var / m + ((1 + x.top - r - x.pv) / m) ** 2)
    return x


def practical(bonus, cap=1):
    def rule(x):
        q = np.where(x.n > 0, x.r + x.pv + bonus(x), x.left)
        return q, np.clip(q.max(axis=1), -np.inf if cap == 1 else -cap * x.left, cap * x.left)

    return rule


def thompson(floor, inflation):
    """Algorithms 5.1 and 5.2."""

    def rule(x):
        delta = 1 / (A * S * H**2 * K**2)
        sigma = x.scale * inflation * 5 * np.sqrt(H**2 * np.log(H / delta) ** 2)
        sample = np.maximum(x.r + sigma / np.sqrt(x.m) * x.z, x.r + floor * sigma / np.sqrt(x.m))
        q = np.where(x.n > 0, sample + x.pv, x.left * (1 + 10 * sigma))
        return q, q.max(axis=1)

    return rule


def monotone(bonus):
    def rule(x):
        q = np.minimum(np.minimum(x.previous, x.left), x.r + x.pv + x.scale * bonus(x))
        q = np.where(x.n > 0, q, x.left)
        return q, q.max(axis=1)

    return rule


def ucbvi_log(x):
    return np.log(5 * S * (1 if x.pooled else H) * A * K * H / 0.1)


def ucbvi_hoeffding(x):
    return 7 * H * ucbvi_log(x) / np.sqrt(x.m)


def ucbvi_bernstein(x):
    log, n = ucbvi_log(x), x.m
    return (
        np.sqrt(8 * log * x.var / n)
        + 14 * H * log / (3 * n)
        + np.sqrt(8 * H**2 / n)
        + np.sqrt(log / n)
    )


def narl(x):
    d = 0.1 / (4 * K * H) / (2 * S * A)
    return 2 * H * np.sqrt(np.log(2 * np.sqrt(x.n + 1) / d) / x.m) * x.z


def ssr(bernstein):
    def rule(x):
        log, m = np.log(2 * H * S * A * x.k**2), x.n + 1
        sigma = H * np.sqrt(log / m) + H / m
        if bernstein:
            sigma = np.sqrt(16 * x.var * log / m) + 65 * H * log / m + np.sqrt(log / m)
        q = (x.r + x.pv) * x.n / m + x.scale * sigma * x.z
        return q, np.clip(q.max(axis=1), -2 * x.left, 2 * x.left)

    return rule


def rlsvi(x):
    beta = S * H**3 * np.log(2 * H * S * A * x.k) / 2
    q = x.r + x.pv + x.scale * np.sqrt(beta / (x.n + 1)) * x.z
    return q, q.max(axis=1)


def clipped_rlsvi(x):
    q = x.r + x.pv + 0.4 * x.span * x.z / np.sqrt(x.n + 1)
    q = np.where(x.n > 0.5 * np.log(x.k), q, x.left)
    return q, np.minimum(q.max(axis=1), x.left)


def ubev(x):
    phi = x.scale * np.sqrt(
        (2 * np.log(np.log(np.maximum(x.n, np.e))) + np.log(27 * S * A * H / 0.1)) / x.m
    )
    q = np.minimum(1, x.r + phi) + np.minimum(x.v.max(), x.pv + np.ptp(x.v) * phi)
    q = np.where(x.n > 0, q, 1 + x.v.max())
    return q, q.max(axis=1)


def gittins_by_retirement(a, b, gamma, depth=600):
    """Bisect for the sure reward that is as good as one more pull of a Beta(a, b) coin."""
    low, high = 0, 1
    for _ in range(16):
        sure = (low + high) / 2
        value = (a + np.arange(depth + 1)) / (a + b + depth) / (1 - gamma)
        for pulls in reversed(range(depth)):
            value = np.maximum(value, sure / (1 - gamma))
            mean = (a + np.arange(pulls + 1)) / (a + b + pulls)
            value = mean + gamma * (mean * value[1:] + (1 - mean) * value[:-1])
        low, high = (sure, high) if value[0] > sure / (1 - gamma) else (low, sure)
    return sure


# Agent, settings and formula. A small scale brings capped rules below their caps.
THEORY = [
    ("TSMDP", {}, thompson(-np.inf, np.sqrt(S * H))),
    ("OTSMDP", {}, thompson(0, np.sqrt(S * H))),
    ("OTSMDPPlus", {}, thompson(2, 1)),
    ("UCBVI", {"scale": 0.002}, monotone(ucbvi_hoeffding)),
    ("UCBVI", {"scale": 0.01, "bonus": "bernstein"}, monotone(ucbvi_bernstein)),
    ("SSR", {}, ssr(bernstein=True)),
    ("SSR", {"bonus": "hoeffding"}, ssr(bernstein=False)),
    ("RLSVI", {}, rlsvi),
    ("NARL", {"scale": 0.02}, monotone(narl)),
    ("UBEV", {"scale": 0.2}, ubev),
]
PRACTICAL = [
    ("TSMDP", {}, practical(lambda x: x.z * x.error)),
    ("OTSMDP", {}, practical(lambda x: np.maximum(x.z, 0) * x.error)),
    ("OTSMDPPlus", {}, practical(lambda x: 0.8 * np.maximum(x.z, 2) * x.error)),
    ("UCBVI", {}, practical(lambda x: 0.4 * x.span * np.sqrt((1 + np.log(x.k)) / x.m))),
    (
        "UCBVI",
        {"bonus": "bernstein"},
        practical(lambda x: 0.8 * x.error * np.sqrt(1 + np.log(x.k))),
    ),
    ("SSR", {}, practical(lambda x: 1.3 * x.z * x.error, cap=2)),
    ("SSR", {"bonus": "hoeffding"}, practical(lambda x: 0.4 * x.z * x.span / np.sqrt(x.m), cap=2)),
    ("RLSVI", {}, practical(lambda x: 0.4 * x.span * x.z / np.sqrt(x.n + 1))),
    ("RLSVI", {"clipped": True}, clipped_rlsvi),
    ("NARL", {}, practical(lambda x: 0.9 * x.z * x.error)),
]
