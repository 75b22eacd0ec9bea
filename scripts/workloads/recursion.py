"""Evaluates random expression trees by deep recursion, through several kinds of call."""
import functools
import random
import sys
from typing import Any

Tree = Any


def grow(dice: random.Random, depth: int) -> Tree:
    if depth == 0:
        return dice.randrange(1000)
    branches = [grow(dice, depth - 1 if i == 0 else depth // 12) for i in range(2)]
    return (dice.randrange(4), branches)


def evaluate(tree: Tree) -> int:
    if isinstance(tree, int):
        return len(str(tree) * 3)
    kind, branches = tree
    if kind == 0:
        return sum(map(evaluate, branches))
    if kind == 1:
        return max(evaluate(branch) for branch in branches)
    if kind == 2:
        return functools.reduce(lambda total, branch: total + evaluate(branch), branches, 1)
    return evaluate(branches[0]) + len(sorted(branches[1:], key=evaluate))


sys.setrecursionlimit(10000)
seeded = random.Random(1)
print(sum(evaluate(grow(seeded, 60)) for _ in range(int(sys.argv[1]))))
