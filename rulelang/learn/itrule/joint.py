"""The default learner: for each goal, rules chosen and weighted together, as `evidence=`."""

from collections.abc import Sequence

import numpy as np

from rulelang.domains import show
from rulelang.learn.examples import Examples, remark_on_unpredicted
from rulelang.learn.itrule.features import Binned, Features
from rulelang.learn.itrule.fitting import Fit, Term
from rulelang.learn.itrule.goals import (
    ANY_GOAL,
    ONE_TARGET,
    Effort,
    Goal,
    LearnedRule,
    Limits,
    Model,
    priors_of,
)
from rulelang.learn.itrule.missing import Backups, fit_backups, refit_with_blanks
from rulelang.learn.itrule.search import Search
from rulelang.learn.itrule.selection import Budget, choose_rules, problem_of
from rulelang.learn.progress import Progress, Remark, part, silent
from rulelang.network.machine import Column

_RULES, _RULES_PER_CLASS = 60, 10
_CONDITIONS_FOR_TWO_CLASSES = 60


def learn_jointly(
    goals: Sequence[Goal],
    data: Examples,
    limits: Limits,
    seed: int,
    remark: Remark,
    progress: Progress,
) -> list[Model]:
    """A model for each goal, with at most `limits.rules` rules among them all."""
    sample, weights = data.sample(), data.weights
    classes, effort = (goals[0].classes.data, ONE_TARGET) if len(goals) == 1 else (None, ANY_GOAL)
    attributes = {each.name: each for goal in goals for each in goal.predictors}
    binned = {name: Binned(each, sample, classes) for name, each in attributes.items()}

    def learn(index: int, most: int | None) -> Model:
        return _learn(
            goals[index],
            [binned[each.name] for each in goals[index].predictors if binned[each.name].features],
            weights,
            limits._replace(rules=most),
            effort,
            np.random.default_rng(seed),
            remark if len(goals) == 1 else silent,
            part(progress, index / len(goals), (index + 1) / len(goals)),
        )

    models = [learn(index, limits.rules) for index in range(len(goals))]
    worths = [(-rule.worth, i) for i, model in enumerate(models) for rule in model.rules]
    if limits.rules is not None and len(worths) > limits.rules:
        # The goals share the cap by what their rules are worth; each is then learned again.
        owners = [index for _, index in sorted(worths)[: limits.rules]]
        models = [learn(index, owners.count(index)) for index in range(len(goals))]
    return models


def _budget(rules: int | None, classes: int) -> Budget:
    if rules is not None:
        return Budget(rules)
    most = _RULES + _RULES_PER_CLASS * classes
    return Budget(most, _CONDITIONS_FOR_TWO_CLASSES) if classes == 2 else Budget(most)


def _learn(
    goal: Goal,
    binned: Sequence[Binned],
    weights: Column,
    limits: Limits,
    effort: Effort,
    random: np.random.Generator,
    remark: Remark,
    progress: Progress,
) -> Model:
    rows, priors = np.flatnonzero(goal.classes.known), priors_of(goal.classes, weights)
    budget = _budget(limits.rules, len(priors))
    if not (budget.rules and binned):
        return Model(goal, priors, [])
    features, floor = Features(binned, rows), effort.test_worth * weights[rows].sum()
    problem, prices = problem_of(features, goal.classes.data[rows], weights[rows], priors, floor)
    fit = choose_rules(
        problem, Search(features, prices), budget, limits.conditions, floor, progress
    )
    if not fit.rules:
        return Model(goal, priors, [])
    backups = fit_backups(features, fit, budget, effort, random)
    fit, backups = refit_with_blanks(features, fit, backups)
    values = goal.classes.values or ()
    predicted = [show(values[code]) for code in np.unique(fit.beliefs.argmax(axis=0))]
    remark_on_unpredicted(goal.classes, predicted, remark)
    return _model(goal, priors, features, fit, backups)


def _model(
    goal: Goal, priors: Sequence[float], features: Features, fit: Fit, backups: Backups
) -> Model:
    evidence, values = (
        dict(zip(fit.terms, fit.weights.tolist(), strict=True)),
        goal.classes.values or (),
    )
    savings = dict(zip(fit.terms, fit.savings().tolist(), strict=True))
    biases = [evidence.get(Term((), value), 0.0) for value in range(len(values))]
    rules, rates = [], {}
    for term in dict.fromkeys([*fit.rules, *backups.weights]):
        weight, backup = evidence.get(term, 0.0), backups.weights.get(term, 0.0)
        indices, value = term
        # A rule reads better when it speaks for something: the other value, or the opposite test.
        if (weight or backup) < 0 and len(values) == 2:
            weight, backup, value = -weight, -backup, 0
        elif (weight or backup) < 0 and len(indices) == 1:
            if (opposite := features.opposite(indices[0])) is not None:
                biases[value] += weight
                weight, backup, indices = -weight, -backup, (opposite,)
        options = {"evidence": round(weight, 2) + 0.0, "backup": round(backup, 1)}
        if not options["backup"]:
            del options["backup"]
        if any(options.values()):
            tests = tuple(features[index].test for index in indices)
            rates |= {features[index].test: features[index].rate for index in indices}
            degrees = (features[i].test.degree(features.locate(i)[0].attribute) for i in indices)
            support = np.prod(list(degrees), axis=0)[features.rows] * fit.problem.row_weights
            hits = support[fit.problem.labels == value].sum()
            options["p"] = round(float(hits / max(support.sum(), 1e-9)), 2)
            rules.append(LearnedRule(tests, values[value], options, savings.get(term, 0.0)))
    return Model(goal, priors, rules, biases if rules else (), rates, backups.overlap)
