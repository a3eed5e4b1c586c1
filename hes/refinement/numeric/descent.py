"""Turning dials to lower the loss: damped Gauss-Newton steps within their limits, or trials where there is no slope."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from hes.arrays import Flags, Floats
from hes.refinement.numeric.surface import Surface

_WORTHWHILE = 1.0  # A step that saves less loss than this is the last.
_DAMPINGS = 5


def improved(surface: Surface, free: Flags, steps: int) -> Surface:
    problem = surface.problem
    free = free & problem.dials.loose
    if not problem.jumping:
        return _descended(surface, free, steps)
    for reach in (0.8, 0.3, 0.1)[: steps // 3]:
        surface = _searched(_descended(surface, free & problem.of_output, 2), free & ~problem.of_output, reach)
    return _descended(surface, free & problem.of_output, 2)


def _descended(surface: Surface, free: Flags, steps: int) -> Surface:
    """Where only coefficients are free, a step is the least-squares solution."""
    dials = surface.problem.dials
    strain = dials.strain[:, free] * dials.units[free]
    damping, brake = 1.0, strain.T @ strain
    for _ in range(steps if free.any() else 0):
        matrix, slope, walls, room = surface.outlook(free)
        for _ in range(_DAMPINGS):
            step = _best_step(matrix + damping * brake, slope, walls, room)
            if -(step @ matrix @ step + 2 * slope @ step) < _WORTHWHILE / 10:
                return surface
            values = surface.values.copy()
            values[free] += step * dials.units[free]
            values = values.clip(*dials.ends)
            if dials.keep_order(values) and (tried := surface.turned(values)).loss < surface.loss:
                break
            damping = max(8 * damping, 0.01 * float(np.median(matrix.diagonal() / brake.diagonal())))
        else:
            return surface
        gain, surface, damping = surface.loss - tried.loss, tried, damping / 4
        if gain < _WORTHWHILE:
            break
    return surface


def _best_step(matrix: Floats, slope: Floats, limits: Floats, room: Floats) -> Floats:
    """The d that makes d H d + 2 g d least while `limits @ d >= -room`, by Lawson and Hanson's least distance."""
    root = cholesky(matrix, lower=True)
    target = solve_triangular(root, slope, lower=True)
    binding = np.abs(limits).max(axis=1) > 1e-100
    walls = solve_triangular(root, limits[binding].T, lower=True)
    needs = target @ walls - room[binding]
    shift = np.zeros_like(target)
    if (needs > 0).any():
        size = np.linalg.norm(target)
        system = np.vstack([walls, needs / size]) / np.linalg.norm(walls, axis=0)
        try:
            reached = system @ nnls(system, np.append(shift, 1.0), maxiter=30 * len(needs))[0]
        except RuntimeError:  # It did not converge, so no step is taken.
            return np.zeros(len(slope))
        shift = size * reached[:-1] / (1 - reached[-1])
    step: Floats = solve_triangular(root.T, shift - target)
    return step


def _searched(surface: Surface, free: Flags, reach: float) -> Surface:
    """Each dial in turn goes whichever way helps, in strides that start at `reach` units and double."""
    dials = surface.problem.dials
    for dial in np.flatnonzero(free).tolist():
        best, least = surface.values, surface.loss - _WORTHWHILE
        for stride in reach * dials.units[dial] * np.array([1, -1]):
            while True:
                values = best.copy()
                values[dial] = np.clip(best[dial] + stride, *dials.ends[:, dial])
                if values[dial] == best[dial] or not dials.keep_order(values):
                    break
                if (loss := surface.loss_with(values, dial)) >= least:
                    break
                best, least, stride = values, loss, 2 * stride
            if best is not surface.values:
                surface = surface.turned(best)
                break
    return surface
