"""The default learner: for each goal, rules chosen and weighted together, as `evidence=`."""

from collections.abc import Sequence

import numpy as np

from rulelang.base.arrays import Column
from rulelang.learn.bins import Test
from rulelang.learn.examples import Examples, remark_on_unpredicted
from rulelang.learn.itrule.backups import Backups, fit_backups
from rulelang.learn.itrule.blanks import fit_blanks
from rulelang.learn.itrule.cases import Cases
from rulelang.learn.itrule.features import Binned, Features
from rulelang.learn.itrule.fitting import Fit, Problem, Term, start
from rulelang.learn.itrule.goals import (
    Effort,
    FilledIn,
    Goal,
    LearnedRule,
    Limits,
    Model,
    priors_of,
)
from rulelang.learn.itrule.reversals import EVIDENCE_PLACES
from rulelang.learn.itrule.search import Search
from rulelang.learn.itrule.selection import (
    Budget,
    choose_rules,
    or_one_sided,
    problem_of,
    shrunk,
    with_allowed_signs,
)
from rulelang.learn.itrule.trends import signs_of_trends
from rulelang.learn.progress import Progress, Remark, part, silent
from rulelang.values import show

_RULES, _RULES_PER_CLASS = 60, 10
_CONDITIONS_FOR_TWO_CLASSES = 60
_PRICE_OF_TRENDS = 0.03
_SEARCH_EFFORT, _FEWEST_OF_A_CLASS = 140_000, 100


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
    effort = Effort.for_goals(len(goals))
    classes = goals[0].classes.data if len(goals) == 1 else None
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
    rows = np.flatnonzero(goal.classes.known)[: effort.rows]
    priors, labels = priors_of(goal.classes, weights), goal.classes.data[rows]
    budget = _budget(limits.rules, len(priors))
    if not (budget.rules and binned):
        return Model(goal, priors, [])
    if effort.predictors and len(binned) > effort.predictors:
        best = np.argsort(-_associations(binned, rows, labels, weights[rows]), kind="stable")
        binned = [binned[index] for index in np.sort(best[: effort.predictors])]
    floor = effort.test_worth * weights[rows].sum()

    def posed(features: Features) -> tuple[Problem, Column]:
        rows = features.rows
        return problem_of(features, goal.classes.data[rows], weights[rows], priors, floor)

    def chosen(features: Features, progress: Progress) -> Fit:
        problem, prices = posed(features)
        search = Search(features, prices, effort.beam)
        return choose_rules(problem, search, budget, limits.conditions, floor, progress)

    # The rules are chosen on a sample of each large class, and then weighted on all the rows.
    most = max(_SEARCH_EFFORT // len(priors) ** 2, _FEWEST_OF_A_CLASS)
    searched = np.sort(np.concatenate([rows[labels == code][:most] for code in range(len(priors))]))
    fit = chosen(features := Features(binned, searched), progress)
    if effort.trends and len(priors) == 2:
        trends = signs_of_trends(features, fit.problem.labels, fit.problem.row_weights)
        stricter = Features(binned, searched, features.signs + trends)
        weighted = zip(fit.terms, fit.weights, strict=True)
        if any(weight * trends[index] < 0 for term, weight in weighted for index in term.tests):
            rival = chosen(stricter, silent)
        else:
            rival = start(posed(stricter)[0], fit.terms, fit.ridge, fit.weights)
        # Rules that follow the trends are easier to defend, so they win unless clearly worse.
        if rival.length(1) < (1 + _PRICE_OF_TRENDS) * fit.length(1):
            features, fit = stricter, rival
        search = Search(features, posed(features)[1], effort.beam)
        fit = or_one_sided(fit, search, budget, limits.conditions)
    if len(searched) < len(rows):
        features = Features(binned, rows, features.signs)
        fit = with_allowed_signs(start(posed(features)[0], fit.terms, fit.ridge, fit.weights))
    fit = shrunk(fit, floor)
    if not fit.rules:
        return Model(goal, priors, [])
    fit, filled_in, budget = fit_blanks(features, fit, budget, limits.conditions)
    backups = fit_backups(features, fit, filled_in, budget, effort, random)
    values = goal.classes.values or ()
    predicted = [show(values[code]) for code in np.unique(fit.beliefs.argmax(axis=0))]
    remark_on_unpredicted(goal.classes, predicted, remark)
    return _model(goal, priors, features, fit, backups, filled_in)


def _associations(
    binned: Sequence[Binned], rows: Column, labels: Column, weights: Column
) -> Column:
    """For each attribute, the chi-squared statistic of its bins and the classes, less its mean."""
    kinds, width = labels.max() + 1, max(each.table.shape[1] for each in binned)
    cells = np.array([each.bins for each in binned])[:, rows].astype(np.intp) * kinds + labels
    counts = np.reshape([np.bincount(c, weights, width * kinds) for c in cells], (-1, width, kinds))
    expected = counts.sum(axis=2, keepdims=True) * counts.sum(axis=1, keepdims=True) / weights.sum()
    excess = (counts - expected) ** 2 / np.maximum(expected, 1e-9) - (expected > 0) * (
        1 - 1 / kinds
    )
    return excess.sum(axis=(1, 2))  # type: ignore[no-any-return]


def _model(
    goal: Goal,
    priors: Sequence[float],
    features: Features,
    fit: Fit,
    backups: Backups,
    filled_in: FilledIn | None,
) -> Model:
    values = goal.classes.values or ()
    evidence = dict(zip(fit.terms, fit.weights.tolist(), strict=True))
    savings = dict(zip(fit.terms, fit.savings().tolist(), strict=True))
    biases = [evidence.get(Term((), value), 0.0) for value in range(len(values))]
    rules: list[LearnedRule] = []
    rates: dict[Test, float] = {}
    cases = Cases(features, np.arange(len(features.rows)), True, filled_in)
    for term in dict.fromkeys([*fit.rules, *backups.weights]):
        weight, backup = evidence.get(term, 0.0), backups.weights.get(term, 0.0)
        indices, value = term
        is_blank = features.is_blank(indices)
        opposite = indices[0] if is_blank else int(features.opposites[indices[0]])
        # A rule reads better when it speaks for something: the other value, or the opposite test.
        if (weight or backup) < 0 and len(values) == 2:
            weight, backup, value = -weight, -backup, 0
        elif (weight or backup) < 0 and len(indices) == 1 and opposite != indices[0]:
            biases[value] += weight
            weight, backup, indices = -weight, -backup, (opposite,)
        options = {"evidence": round(weight, EVIDENCE_PLACES) + 0.0}
        options |= {"backup": backup} if backup else {}
        if any(options.values()):
            tests = tuple(features[index].test for index in indices)
            rates |= {features[index].test: features[index].rate for index in indices}
            degrees = (features[i].test.degree(features.locate(i)[0].attribute) for i in indices)
            support = np.prod(list(degrees), axis=0)[features.rows] * fit.problem.row_weights
            support *= cases.filled_in if is_blank else 1
            hits = support[fit.problem.labels == value].sum()
            options["p"] = round(float(hits / max(support.sum(), 1e-9)), 2)
            rules.append(LearnedRule(tests, values[value], options, savings.get(term, 0.0)))
    return Model(goal, priors, rules, biases if rules else (), rates, backups.overlap, filled_in)
