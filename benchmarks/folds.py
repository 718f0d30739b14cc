"""Ranks each conversation's questions with signal weights that were fitted on the others."""

import numpy as np

CANDIDATES = 100
_MOST_STEPS = 50
_LONGEST_STEP = 3
_SETTLED = 0.01
_PENALTY = 0.02


def held_out(conversations):
    """Each question's ranked turns, with its evidence.

    A conversation is a list of questions. A question is its evidence, and its candidates' traces by
    turn.
    """
    names = set()
    for questions in conversations:
        for _, traces in questions:
            names.update(*traces.values())
    names = sorted(names)
    for left_out in conversations:
        training = []
        for questions in conversations:
            if questions is not left_out:
                training.extend(questions)
        weights = _fit(training, names)
        for evidence, traces in left_out:
            scores = dict(zip(traces, _table(traces, names) @ weights, strict=True))
            yield sorted(scores, key=scores.get, reverse=True), evidence


def _table(traces, names):
    rows = [[trace.get(name, 0) for name in names] for trace in traces.values()]
    return np.array(rows).reshape(-1, len(names))


def _fit(questions, names):
    """Newton's method on the likelihood of the evidence under a softmax. It starts from zero."""
    examples = []
    for evidence, traces in questions:
        target = np.array([turn in evidence for turn in traces]) / len(evidence)
        if target.any():
            examples.append((_table(traces, names), target))
    weights = np.zeros(len(names))
    for _ in range(_MOST_STEPS):
        gradient = -_PENALTY * weights
        curvature = _PENALTY * np.eye(len(names))
        for table, target in examples:
            chances = np.exp(table @ weights)
            chances /= chances.sum()
            centred = table - chances @ table
            gradient += target @ centred
            curvature += target.sum() * (centred.T * chances) @ centred
        step = np.linalg.solve(curvature, gradient)
        length = np.linalg.norm(step)
        if length < _SETTLED:
            return weights
        weights += step * min(1, _LONGEST_STEP / length)
    raise SystemExit("The weights do not settle, so the figures would mean nothing.")
