"""L-BFGS for small convex problems, in the compact form of Byrd, Nocedal and Schnabel.

scipy's takes a command a quarter of a second to import, and brings a second BLAS whose threads we do not hold.
"""

from collections.abc import Callable

import numpy as np

_ARMIJO = 1e-4  # the share of the promised gain that a step must bring


def minimise(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], size: int, tolerance: float, most_steps: int
) -> np.ndarray:
    """The minimum of a strictly convex loss, which gives its gradient too, and has about unit curvature at zero.

    It ends with the first step that gains less than the tolerance.
    """
    point = np.zeros(size)
    value, gradient = loss(point)
    steps = np.empty((most_steps, size))
    changes = np.empty((most_steps, size))  # of the gradient, over each step
    curvatures = np.empty(most_steps)
    inverse = np.zeros((most_steps, most_steps))  # of the upper triangle of steps @ changes.T
    step = -gradient
    for done in range(most_steps):
        promised = -float(gradient @ step)
        if not promised > tolerance:
            break
        reached, slope = loss(point + step)
        while not value - reached >= _ARMIJO * promised and promised > _ARMIJO * tolerance:
            shorter = max(0.1, promised / (2 * (reached - value + promised)))  # to the least of a parabola
            step *= shorter
            promised *= shorter
            reached, slope = loss(point + step)
        point += step
        change = slope - gradient
        curvature = float(step @ change)
        if value - reached < tolerance or not curvature > 0:
            break
        value = reached
        gradient = slope

        known = done + 1
        steps[done] = step
        changes[done] = change
        curvatures[done] = curvature
        inverse[:done, done] = inverse[:done, :done] @ (steps[:done] @ change) / -curvature
        inverse[done, done] = 1 / curvature
        weights = inverse[:known, :known] @ (steps[:known] @ gradient)
        rest = (weights @ changes[:known] - gradient) * (curvature / float(change @ change))
        step = rest - (curvatures[:known] * weights + changes[:known] @ rest) @ inverse[:known, :known] @ steps[:known]
    return point
