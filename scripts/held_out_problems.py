"""Families that no constant was tuned on. They were written down before the adaptive rule was.

Each takes a generator and returns a `TabularMDP` or a bandit's means. Rewards are Bernoulli.
"""

import numpy as np
from scipy.stats import binom, poisson

from ots_gym import TabularMDP

Rng = np.random.Generator


def repairs(rng: Rng) -> TabularMDP:
    """A machine wears through six grades. Run it, service it, or replace it."""
    moves, wear = np.zeros((6, 3, 6)), rng.uniform(0.2, 0.5)
    for grade in range(6):
        np.add.at(moves[grade, 0], [grade, min(grade + 1, 5)], [1 - wear, wear])
        np.add.at(moves[grade, 1], [grade, max(grade - 1, 0)], [0.3, 0.7])
        moves[grade, 2, 0] = 1
    output = np.linspace(0.9, 0.1, 6)
    return TabularMDP(moves, np.c_[output, 0.6 * output, np.full(6, 0.05)], np.eye(6)[0], 15)


def queue(rng: Rng) -> TabularMDP:
    """Choose one of three speeds of service. Speed and waiting both cost."""
    moves, arrival, lengths = np.zeros((8, 3, 8)), rng.uniform(0.4, 0.6), np.arange(8)
    for length, speed in np.ndindex(8, 3):
        up, down = arrival * (0.8 - 0.3 * speed), (1 - arrival) * (0.2 + 0.3 * speed)
        places = np.clip([length + 1, length - 1, length], 0, 7)
        np.add.at(moves[length, speed], places, [up, down, 1 - up - down])
    return TabularMDP(moves, 1 - 0.09 * lengths[:, None] - [0, 0.1, 0.3], np.eye(8)[2], 12)


def windy_grid(rng: Rng) -> TabularMDP:
    """A 4 x 4 grid with gusts, a small prize near the start and a large one far away."""
    moves, gust = np.zeros((16, 4, 16)), rng.uniform(0.1, 0.3)
    for row, column, action in np.ndindex(4, 4, 4):
        for way, (down, right) in enumerate([(0, 1), (1, 0), (0, -1), (-1, 0)]):
            cell = 4 * np.clip(row + down, 0, 3) + np.clip(column + right, 0, 3)
            moves[4 * row + column, action, cell] += (1 - gust) * (way == action) + gust / 4
    prizes = np.zeros((16, 4))
    prizes[1], prizes[rng.choice([11, 14, 15])] = 0.15, 0.9
    return TabularMDP(moves, prizes, np.eye(16)[0], 14)


def tree(rng: Rng) -> TabularMDP:
    """Three choices, each obeyed nine times in ten, lead to one of sixteen prizes."""
    moves, prizes = np.zeros((4, 8, 2, 8)), np.zeros((4, 8, 2))
    for node, turn in np.ndindex(8, 2):
        moves[:, node, turn, [(2 * node + turn) % 8, (2 * node + 1 - turn) % 8]] = 0.9, 0.1
    prizes[-1] = rng.random((8, 2))
    return TabularMDP(moves, prizes, np.eye(8)[0])


def ticket_prices(rng: Rng) -> TabularMDP:
    """Sell five seats over eight days at one of four prices, as demand rises."""
    prices, moves = np.array([0.4, 0.6, 0.8, 1.0]), np.zeros((8, 6, 4, 6))
    sold = np.exp(-np.outer(np.linspace(rng.uniform(2, 3), 1, 8), prices**2))[:, None]
    sold = sold * (np.arange(6) > 0)[:, None]
    for seats in range(6):
        moves[:, seats, :, seats] += 1 - sold[:, seats]
        moves[:, seats, :, max(seats - 1, 0)] += sold[:, seats]
    return TabularMDP(moves, sold * prices, np.eye(6)[5])


def password(rng: Rng) -> TabularMDP:
    """Type six right keys out of three in a row. A right key fails one time in twenty."""
    moves, prizes = np.zeros((6, 2, 3, 2)), np.full((6, 2, 3), 0.03)
    moves[..., 1], keys = 1, rng.integers(3, size=6)
    moves[np.arange(6), 0, keys], prizes[5, 0, keys[5]] = (0.95, 0.05), 0.8
    return TabularMDP(moves, prizes, [1, 0])


def doses(rng: Rng) -> TabularMDP:
    """Each of five grades of health responds best to its own one of eight doses."""
    miss = abs(np.arange(8) - rng.integers(8, size=(5, 1))) / 7
    chance = (0.15 + 0.12 * np.arange(5)[:, None] + 0.3 * (1 - miss))[..., None]
    health = np.linspace(0.1, 0.9, 5)[:, None] - 0.01 * np.arange(8)
    return TabularMDP(binom.pmf(np.arange(5), 4, chance), health, np.full(5, 0.2), 6)


def battery(rng: Rng) -> TabularMDP:
    """Sell, hold or buy a unit of charge at prices that change by the hour. Charge leaks."""
    moves, prizes = np.zeros((10, 5, 3, 5)), np.zeros((10, 5, 3))
    prices = rng.uniform(0.05, 0.5, 10)
    for charge, action in np.ndindex(5, 3):
        after = np.clip(charge + action - 1, 0, 4)
        moves[:, charge, action, after] += 0.9
        moves[:, charge, action, max(after - 1, 0)] += 0.1
        prizes[:, charge, action] = 0.5 + prices * (charge - after)
    return TabularMDP(moves, prizes, np.eye(5)[0])


def fishery(rng: Rng) -> TabularMDP:
    """Take up to three units from a stock that regrows at random."""
    stock = np.arange(10)[:, None]
    catch = np.minimum(np.arange(4), stock)
    left = (stock - catch)[..., None]
    growth = 0.1 + rng.uniform(0.4, 0.7) * left * (1 - left / 10)
    moves = poisson.pmf(np.arange(10) - left, growth)
    moves[..., -1] += np.maximum(1 - moves.sum(axis=-1), 0)
    return TabularMDP(moves, 0.3 * catch, np.eye(10)[4], 12)


def recommendations(rng: Rng) -> TabularMDP:
    """Six moods and six items, with click rates of a few percent."""
    moves = 0.6 * np.eye(6)[:, None] + 0.4 * rng.dirichlet(np.full(6, 0.5), (6, 6))
    return TabularMDP(moves, rng.beta(1.5, 25, (6, 6)), np.full(6, 1 / 6), 8)


def hub(rng: Rng) -> TabularMDP:
    """Four doors open with falling chances, on rooms that pay more the harder they are to enter."""
    moves, prizes = np.zeros((5, 4, 5)), np.zeros((5, 4))
    moves[..., 0] = 1
    for door, chance in enumerate([1, 0.5, 0.2, 0.1]):
        room, stay = door + 1, rng.integers(4)
        moves[0, door, [0, room]] = 1 - chance, chance
        moves[room, stay], prizes[room, stay] = np.eye(5)[room], (0.1, 0.25, 0.6, 0.9)[door]
    return TabularMDP(moves, prizes, np.eye(5)[0], 12)


def layers(rng: Rng) -> TabularMDP:
    """Twelve new states at each step. Each action has two outcomes, and only the end pays."""
    moves, prizes = np.zeros((5, 12, 3, 12)), np.zeros((5, 12, 3))
    for pair in np.ndindex(5, 12, 3):
        moves[pair][rng.choice(12, 2, replace=False)] = rng.dirichlet([2, 1])
    prizes[-1] = rng.beta(1, 2, (12, 3))
    return TabularMDP(moves, prizes, np.eye(12)[0])


MDPS = (
    *(repairs, queue, windy_grid, tree, ticket_prices, password),
    *(doses, battery, fishery, recommendations, hub, layers),
)
BANDITS = {
    "adverts": lambda rng: 0.02 * rng.lognormal(0, 0.5, 15),
    "A/B test": lambda rng: rng.uniform(0.1, 0.3) * np.array([1, rng.uniform(0.7, 0.95)]),
    "one winner": lambda rng: np.append(np.full(11, 0.3), rng.uniform(0.36, 0.5)),
    "ladder": lambda rng: np.linspace(0.2, rng.uniform(0.5, 0.8), 7),
    "factory yields": lambda rng: 1 - rng.exponential(0.04, 6).clip(0, 1),
    "forty headlines": lambda rng: rng.triangular(0, 0.1, 0.4, 40),
    "two clusters": lambda rng: np.repeat([0.2, 0.6], [9, 3]) + rng.normal(0, 0.03, 12),
    "four drugs": lambda rng: rng.uniform(0.45, 0.7, 4),
    "all or nothing": lambda rng: rng.beta(0.5, 0.5, 8),
    "rare sales": lambda rng: rng.uniform(0.001, 0.01, 5),
    "price curve": lambda rng: 0.5 * np.exp(-((np.linspace(-1, 1, 9) - rng.uniform(-1, 1)) ** 2)),
}
