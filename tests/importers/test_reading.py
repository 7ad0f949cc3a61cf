"""Each format's own meaning, on small systems whose answers are worked out by hand."""

import math
import random
import re

import pytest

import rulelang
from rulelang.errors import Source
from rulelang.importers.conversion import convert_source

from support.command import rulelang as command

FLL = """# A heater.
Engine: heater
InputVariable: t
  description: room temperature
  range: 0 10
  lock-range: false
  term: cold Ramp 10 0  # falls
  term: warm Triangle 0 10 20
OutputVariable: y
  range: 0 12
  aggregation: Maximum
  defuzzifier: Centroid 100
  default: nan
  term: low Rectangle 0 2
  term: high Rectangle 10 12
RuleBlock: main
  conjunction: Minimum
  implication: Minimum
  activation: General
  rule: if t is cold then y is high
  rule: if t is warm then y is low
"""
FIS = """% A heater.
[System]
Name='heater'  % it's small
Type='mamdani'
Version=2.0
NumInputs=1
NumOutputs=1
NumRules=2
AndMethod='min'
OrMethod='max'
ImpMethod='min'
AggMethod='max'
DefuzzMethod='centroid'

[Input1]
Name='t'
Range=[0 10]
NumMFs=2
MF1='cold':'linzmf',[0 10]
MF2='warm':'trimf',[0 10 20]

[Output1]
Name='y'
Range=[0 12]
NumMFs=2
MF1='low':'trapmf',[0 0 2 2]
MF2='high':'trapmf',[10 10 12 12]

[Rules]
1, 2 (1) : 1
2, 1 (1) : 1
"""
FCL = """(* A heater. *)
FUNCTION_BLOCK heater
VAR_INPUT t : REAL; END_VAR
VAR_OUTPUT y : REAL; END_VAR
FUZZIFY t
  TERM cold := (0, 1) (10, 0); // falls
  TERM warm := TRIAN 0 10 20;
END_FUZZIFY
DEFUZZIFY y
  TERM low := TRAPE 0 0 2 2;
  TERM high := TRAPE 10 10 12 12;
  METHOD : COG;
END_DEFUZZIFY
RULEBLOCK main
  AND : MIN;
  ACCU : MAX;
  RULE 1 : IF t IS cold THEN y IS high;
  RULE 2 : IF t IS warm THEN y IS low;
END_RULEBLOCK
END_FUNCTION_BLOCK
"""
SYSTEMS = {"fll": FLL, "fis": FIS, "fcl": FCL}
# Edits, as old and new text in turn, that make each a Sugeno system with the same results.
SUGENO = {
    "fll": (
        *("Centroid 100", "WeightedAverage", "Rectangle 0 2", "Constant 1"),
        *("Rectangle 10 12", "Constant 11", "Maximum", "none"),
    ),
    "fis": (
        *("mamdani", "sugeno", "centroid", "wtaver", "'trapmf',[0 0 2 2]", "'constant',[1]"),
        *("'trapmf',[10 10 12 12]", "'constant',[11]"),
    ),
    "fcl": ("TRAPE 0 0 2 2", "1", "TRAPE 10 10 12 12", "11", "COG", "COGS"),
}


def converted(form, *edits, dialect=None, block=None, strict=False):
    text = SYSTEMS[form]
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    result = convert_source(Source(f"a.{form}", text), dialect, block, strict)
    assert rulelang.dumps(result.rules) == result.text
    return result


def blend(cold, warm, low=1, high=11):
    return pytest.approx((cold * high + warm * low) / (cold + warm))


def y(form, t, *edits, **options):
    return converted(form, *edits, **options).rules.run({"t": t})["y"]


@pytest.mark.parametrize("form", SYSTEMS)
def test_names_comments_and_results_carry_over(form):
    result = converted(form)
    assert "# A heater.\n" in result.text and "if t is cold then y := high\n" in result.text
    assert form == "fis" or "  cold = down(0, 10)  # falls\n" in result.text
    assert not result.notes
    assert y(form, 3) == y(form, 3, *SUGENO[form]) == blend(0.7, 0.3)


@pytest.mark.parametrize("form", SYSTEMS)
def test_an_input_outside_its_range_is_taken_as_it_is(form):
    assert y(form, 15) == pytest.approx(1)


def test_a_locked_range_clamps():
    assert y("fll", 25, "lock-range: false", "lock-range: true") == pytest.approx(1)


@pytest.mark.parametrize(
    ("form", "edits"),
    [
        ("fll", ("nan", "6", "Ramp 10 0", "Ramp 2 0", "0 10 20", "5 10 20")),
        ("fis", ("'linzmf',[0 10]", "'linzmf',[0 2]", "0 10 20", "5 10 20")),
        ("fcl", ("COG;", "COG; DEFAULT := 6;", "(10, 0)", "(2, 0)", "0 10 20", "5 10 20")),
    ],
)
def test_a_strict_conversion_shows_the_gaps(form, edits):
    assert (y(form, 3, *edits), y(form, 3, *edits, strict=True)) == (6, None)
    with pytest.raises(rulelang.CaseError):
        y(form, 25, *edits, strict=True)


def test_what_an_output_is_when_no_rule_fires():
    assert y("fll", 25) is y("fcl", 25) is y("fis", 25, dialect="fuzzylite") is None
    assert y("fis", 25) == y("fis", 25, *SUGENO["fis"]) == 6
    assert y("fis", 25, "Version=2.0", "Version=6.0") is None
    assert y("fll", 25, "nan", "-1") == y("fcl", 25, "COG;", "COG; DEFAULT := -1;") == -1
    assert y("fll", 25, "nan", "-1\n lock-range: true") == 0


def gauss(x, mean, sd):
    return math.exp(-(((x - mean) / sd) ** 2) / 2)


def sigmoid(x, centre, slope):
    return 1 / (1 + math.exp(slope * (centre - x)))


@pytest.mark.parametrize(
    ("fll", "fis", "fcl", "warm"),
    [
        ("Gaussian 5 2", "'gaussmf',[2 5 0 0]", "GAUSS 5 2", gauss(3, 5, 2)),
        ("Bell 5 4 3", "'gbellmf',[4 3 5]", "gbell 4 3 5", 1 / (1 + 0.5**6)),
        ("Sigmoid 5 2", "'sigmf',[2, 5]", "SIGM 2 5", sigmoid(3, 5, 2)),
        ("GaussianProduct 1 9 2 4", "'gauss2mf',[9 1 4 2]", "GAUSS2 1 9 2 4", gauss(3, 2, 4)),
        (
            "SigmoidDifference 2 3 1 6",
            "'dsigmf',[3 2 1 6]",
            "DSIGM 3 2 1 6",
            sigmoid(3, 2, 3) - sigmoid(3, 6, 1),
        ),
        ("Cosine 4 6", "'cosinemf',[4 6]", "COSINE 3 4", 0.75),
        ("Triangle 0 6 9 0.5", "'trapmf',[0 12 8 20]", "(0, 0), (6, .5), (9, 0)", 0.25),
        ("Gaussian 3 1 0.5", "'linsmf',[0 6e+000]", "SINGLETONS (3, 0.5) (4, 1)", 0.5),
        ("Function x / 10 + 0.2", "'smf',[0 6]", "(0, 0) (6, 1)", 0.5),
        ("Trapezoid -inf -inf 2 4", "'pimf',[-2 0 2 4]", "TRIAN 0 6 12", 0.5),
    ],
)
def test_each_formats_order_of_numbers(fll, fis, fcl, warm):
    assert y("fll", 3, "Triangle 0 10 20", fll) == blend(0.7, warm)
    assert y("fis", 3, "'trimf',[0 10 20]", fis) == blend(0.7, warm)
    assert y("fcl", 3, "TRIAN 0 10 20", fcl) == blend(0.7, warm)


@pytest.mark.parametrize(
    ("shape", "warm"),
    [("GAUSS k 2", gauss(3, 5, 2)), ("SIGM 2 k", sigmoid(3, 5, 2)), ("TRAPE 3 3 k 9", 1),
     ("GBELL 4 3 k", 1 / (1 + 0.5**6)), ("(1, 0.2) (k, 0.6)", 0.4), ("TRIAN 0 1 k", 0.5)],
)  # fmt: skip
def test_a_variable_may_move_an_inputs_set(shape, warm):
    edits = "TRIAN 0 10 20", shape, "t : REAL;", "t : REAL; END_VAR VAR k : REAL := 5;"
    assert y("fcl", 3, *edits) == blend(0.7, warm)


@pytest.mark.parametrize(
    ("index", "dialect", "cold"),
    [
        ("1.2", "matlab", 0.49),
        ("1.05", "matlab", 0.7**0.5),
        ("-1.30", "matlab", 1 - 0.7**3),
        ("1.13", "matlab", 0.7**1.3),
        ("1.3", "fuzzylite", 1 - 2 * 0.3**2),
        ("1.01", "fuzzylite", 1 - 0.15**0.5),
        ("0.99", "fuzzylite", 1),
    ],
)
def test_hedges_in_fis(index, dialect, cold):
    assert y("fis", 3, "1, 2 (1)", f"{index}, 2 (1)", dialect=dialect) == blend(cold, 0.3)


def test_a_hedge_on_a_conclusion():
    # fuzzylite hedges the weighted strength; MATLAB and the standard negate the set.
    assert y("fll", 3, "y is high", "y is very high with 0.5") == blend(0.35**2, 0.3)
    assert y("fis", 0, "1, 2 (1)", "1, -2 (1)") == pytest.approx(5)
    assert y("fcl", 0, "y IS high", "y IS NOT high") == pytest.approx(5)
    # On a Sugeno conclusion Octave takes the root, and negates only a rule that fires.
    assert y("fis", 3, *SUGENO["fis"], "1, 2 (1)", "1, 2.2 (0.5)") == blend(0.35**0.5, 0.3)
    negated = *SUGENO["fis"], "1, 2 (1)", "1, -2 (1)"
    assert y("fis", 3, *negated, dialect="octave") == blend(0.3, 0.3)
    assert y("fis", 15, *negated, dialect="octave") == 1


def test_where_matlab_and_octave_part():
    assert y("fis", 25, "% A", "## A") is y("fis", 25, dialect="octave") is None
    twice = *SUGENO["fis"], "2, 1 (", "2, 2 (1) : 1\n2, 1 ("
    assert y("fis", 3, *twice, dialect="octave") == blend(0.7, 0.3)
    left_out = *SUGENO["fis"], "2, 1 (", "2, 0 ("
    assert y("fis", 3, *left_out) == blend(0.7, 0.3, low=0)
    assert y("fis", 3, *left_out, dialect="octave") == 11
    negative = "[0 12]", "[-12 0]", "[10 10 12 12]", "[-8 -8 -2 -2]", "[0 0 2 2]", "[-1 -1 0 0]"
    assert [y("fis", 3, *negative, "centroid", each) for each in ("som", "lom")] == [-2, -8]
    assert y("fis", 3, *negative, "centroid", "som", dialect="octave") == -8


@pytest.mark.parametrize(
    ("edits", "standard", "jfuzzylogic"),
    [
        (("t IS cold", "t IS cold OR t IS cold AND t IS warm"), 0.7, 0.3),
        (("ACCU : MAX;", "RULE 0 : IF t IS cold THEN y IS high;"), 0.7, 1.4),
        (("ACCU : MAX;", "ACCU : NSUM; RULE 0 : IF t IS cold THEN y IS high;"), 1.4, 1),
    ],
)
def test_where_jfuzzylogic_leaves_the_standard(edits, standard, jfuzzylogic):
    assert y("fcl", 3, *edits) == blend(jfuzzylogic, 0.3)
    plain = "// falls", "", "TRIAN 0 10 20", "(0, 0) (10, 1)"
    assert y("fcl", 3, *SUGENO["fcl"], *plain, *edits) == blend(standard, 0.3)


def test_the_standards_looser_forms():
    assert y("fcl", 3, "FUZZIFY t", "FUZZIFY T", "t IS cold", "T is Cold") == blend(0.7, 0.3)
    assert y("fcl", 3, "y IS high", "(y IS high)", "ACCU", "ACCUM") == blend(0.7, 0.3)
    edits = "y : REAL", "y, z : REAL", "y IS high", "y IS high, z", "y IS low", "z, y IS low"
    assert converted("fcl", *edits).rules.run({"t": 3})["z"] == pytest.approx(0.7)


def test_jfuzzylogics_formulas_run_from_left_to_right():
    edits = *SUGENO["fcl"], ":= 11", ":= FUNCTION -2^2 + 2^t^2 + 3 * 5 % t + LOG(100)"
    assert y("fcl", 3, *edits) == blend(0.7, 0.3, high=4 + 64 + 6 + 2)


def test_a_bell_that_training_turned_over():
    assert y("fis", 3, "'trimf',[0 10 20]", "'gbellmf',[4 -3 5]") == blend(0.7, 1 / (1 + 0.5**-6))


def test_a_file_from_fuzzyr():
    settings = "\nfuzzification.method='singleton.fuzzification'\nfuzzification.params=[]"
    assert not converted("fis", "Version=2.0", "mfType='t1'", "'t'", "'t'" + settings).notes


def test_weights_in_fcl():
    def with_rule(conclusions):
        return y("fcl", 0, "THEN y IS high", f"THEN {conclusions}")

    assert with_rule("y IS high, y IS low WITH 0.5") == blend(0.5, 0.5)
    assert with_rule("y IS high WITH 0.2, y IS low") == blend(0.2, 1)
    edits = "y IS high", "y IS high WITH w", "t : REAL;", "t : REAL; w : REAL := 0.5;"
    assert y("fcl", 3, *edits) == blend(0.35, 0.3)


def test_or_is_the_dual_of_and_in_fcl():
    edits = "AND : MIN", "AND : PROD", "IF t IS cold", "IF t IS cold OR NOT (t IS cold)"
    assert y("fcl", 3, *edits) == blend(0.7 + 0.3 - 0.21, 0.3)


def test_blocks_keep_their_own_operators():
    second = "RuleBlock:\n conjunction: AlgebraicProduct\n rule: if t is warm and t is cold"
    edits = "rule: if t is warm", second, "if t is cold then", "if t is cold and t is cold then"
    assert y("fll", 3, *edits) == blend(0.7, 0.21)


def test_a_threshold_silences_weak_rules():
    assert y("fll", 3, "General", "Threshold >= 0.5") == pytest.approx(11)


def test_two_rules_with_one_number_are_joined_as_their_tool_does():
    extra = "rule: if t is warm then y is high\n  rule: if t is warm"
    assert y("fll", 3, *SUGENO["fll"], "rule: if t is warm", extra) == blend(1.0, 0.3)
    assert y("fll", 3, *SUGENO["fll"][:-2], "rule: if t is warm", extra) == blend(0.7, 0.3)
    assert y("fis", 3, *SUGENO["fis"], "2, 1 (", "2, 2 (1) : 1\n2, 1 (") == blend(1.0, 0.3)
    extra = "RULE 3 : IF t IS warm THEN y IS high; RULE 2"
    assert y("fcl", 3, *SUGENO["fcl"], "RULE 2", extra) == blend(0.7, 0.3)


def test_an_untrained_linear_term_keeps_a_place_for_each_number():
    edits = *SUGENO["fis"], "'constant',[11]", "'linear',[0 0]", "'constant',[1]", "'linear',[1 0]"
    assert "let low = 1 * t\nlet high = 0 * t + 0\n" in converted("fis", *edits).text


def test_linear_terms_sums_and_tsukamoto():
    linear = *SUGENO["fis"], "'constant',[11]", "'linear',[-20 5]"
    assert y("fis", 3, *linear) == blend(0.7, 0.3, high=-55)
    assert y("fis", 15, *SUGENO["fis"], "wtaver", "wtsum") == pytest.approx(0.5)
    ramps = *SUGENO["fll"], "Constant 11", "Ramp 10 12", "Constant 1", "Ramp 2 0"
    assert y("fll", 3, *ramps) == blend(0.7, 0.3, low=1.4, high=11.4)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("2^t^2 - 10 - 1", 501),
        ("~t^2 + -t^2 + 12/t/2", 2),
        ("7 % t + fmod(-7, t) * 10", -9),
        ("gt(t, 2) + 2*lt(t, 3) + 4*ge(t, 3) + 8*eq(t, 3) + 16*(t and 0) + 32*!0", 45),
        ("asin(1/t) + acos(-1) - pi", math.asin(1 / 3)),
        ("sinh(t) + cosh(1) + atanh(0.5)", math.sinh(3) + math.cosh(1) + math.atanh(0.5)),
        ("log10(1e3) + log(exp(t)) + pow(t, 2) + fabs(-1)", 16),
    ],
)
def test_formulas(formula, expected):
    edits = *SUGENO["fll"], "Constant 1\n", f"Function {formula}\n", "Ramp 10 0", "Ramp 1 0"
    assert y("fll", 3, *edits) == pytest.approx(expected)


CHAINED = """OutputVariable: z
  defuzzifier: WeightedSum
  term: one Constant 1
RuleBlock: main"""


def test_a_test_of_an_output_reads_the_strength_from_the_rules_above():
    def z(*edits):
        return converted("fll", "RuleBlock: main", CHAINED, *edits).rules.run({"t": 3})["z"]

    reader = "y is low\n  rule: if y is very low then z is one"
    assert z("y is low", reader) == pytest.approx(0.09)
    assert z("y is low", reader + "\n rule: if t is cold then y is low") == pytest.approx(0.09)
    formula = *SUGENO["fll"], "low Constant 1", "low Linear 1 2"
    assert z("y is low", reader, *formula) == pytest.approx(0.09)


def test_what_matlabs_own_old_examples_hold():
    # Sums in a list, an output with no range, an input with no terms, and a term that is an input.
    edits = "Range=[0 12]", "Range = [0 0]", "[0 10 20]", "[0 2*5 pi/pi+19 0]", "NumInputs=1", ""
    second = "[Input2]\nName='u'\nRange=[-pi/4 pi/4]\nNumMFs=0\n[Output1]"
    edits += "[Output1]", second, "'constant',[11]", "'linear',[0 1 0]", ", 2 (", " 0, 2 ("
    rules = converted("fis", *SUGENO["fis"], *edits, ", 1 (", " 0, 1 (").rules
    assert rules.run({"t": 3, "u": 7})["y"] == blend(0.7, 0.3, high=7)


def test_names_that_the_language_would_misread():
    edits = "'t'", "'if'", "'y'", "'it's 50% (é)'", "'cold'", "'very'", "'warm'", "'very'"
    result = converted("fis", *edits, "'low'", "'if'", "'high'", "''")
    assert result.rules.run({"if": 3})["it's 50% (é)"] == blend(0.7, 0.3)
    assert [note.line for note in result.notes] == [20, 27]


@pytest.mark.parametrize(
    ("form", "old", "new", "line", "said"),
    [
        ("fll", "default: nan", "lock-previous: true", 13, "previous value"),
        ("fll", "activation: General", "enabled: false", 16, "disabled"),
        ("fll", "default: nan", "term: odd Function t", 13, "unused, and left out"),
        ("fll", "default: nan", "term: low Rectangle 0 1", 13, "a later term"),
        ("fll", "default: nan", "default: inf", 9, "not finite"),
        ("fis", "[10 10 12 12]", "[20 20 22 22]", 27, "is 0 for every value"),
        ("fis", "[10 10 12 12]", "[11 11 11 11]", 27, "no area"),
        ("fis", "NumRules=2", "NumRules=1", 8, "all are converted"),
        ("fis", "Version=2.0", "Colour='red'", 5, "unknown"),
        ("fis", "2, 1 (1)", "2, 0 (1)", 31, "concludes nothing"),
        ("fcl", "COG;", "COG; DEFAULT := NC;", 12, "previous value"),
        ("fcl", "ACCU : MAX;", "", 14, "SUM is used"),
        ("fcl", "AND : MIN;", "AND : PROD; OR : MAX;", 15, "no pair"),
        ("fcl", "TERM warm", "TERM cold := 1; TERM warm", 6, "a later term"),
        ("fcl", "TRAPE 10 10 12 12", "GAUSS 11 1", 4, "cut to 0..15"),
        ("fcl", "t IS cold", "t IS cold OR t IS warm AND t IS cold", 17, "left to right"),
    ],
)
def test_what_differs_is_stated(form, old, new, line, said):
    result = converted(form, old, new)
    assert [note.line for note in result.notes if said in note.message] == [line]
    assert f"# Note, on line {line} " in result.text


@pytest.mark.parametrize(
    ("form", "old", "new", "line", "said"),
    [
        ("fll", "General", "Highest 2", 19, "'Highest'"),
        ("fll", "Maximum", "DrasticSum", 11, "'DrasticSum'"),
        ("fll", "Triangle 0 10 20", "Triangle 0 10", 8, "takes 3 numbers"),
        ("fll", "Triangle 0 10 20", "Triangle 0 30 20", 8, "must not decrease"),
        ("fll", "Triangle", "Triangel", 8, "did you mean 'Triangle'"),
        ("fll", "Triangle 0 10 20", "Function atan2(x, 1)", 8, "'atan2'"),
        ("fll", "Triangle 0 10 20", "Function " + "-" * 500 + "x", 8, "nests"),
        ("fll", "Triangle 0 10 20", "Function x" + "%2" * 500, 8, "too large"),
        ("fll", "Triangle 0 10 20", "Function y", 8, "a row earlier"),
        ("fll", "Rectangle 0 2", "Gaussian 1 1 0.5", 14, "height"),
        ("fll", "t is warm then", "t is hot then", 21, "no term 'hot'"),
        ("fll", "then y is low", "then", 21, "ends too soon"),
        ("fll", "y is low", "y is low with 2", 21, "weight"),
        ("fll", "  range: 0 12\n", "", 9, "no range"),
        ("fll", "Triangle 0 10 20", "Triangle 0 0,5 1", 8, "decimals"),
        ("fll", "Triangle", "x" * 9999, 8, r"'x{99}\.\.\.x+' is not a shape"),
        ("fis", "[0 10 20]", "[0,5 10,0]", 20, "decimals"),
        ("fis", "'trapmf',[0 0 2 2]", "'constant',[1]", 26, "works on sets"),
        ("fis", "'t'", "'t'\nfuzzification.method='gauss.fuzzification'", 17, "fuzzy number"),
        ("fis", "2, 1 (1) : 1\n", "", 8, "cut short"),
        ("fis", "2, 1 (1)", "3, 1 (1)", 31, "has 2 terms"),
        ("fis", "2, 1 (1)", "2 1, 1 (1)", 31, "does not fit"),
        ("fis", "'trimf'", "'mine'", 20, "'mine'"),
        ("fis", "[0 10 20]", "[0 ten 20]", 20, "not a number"),
        ("fis", "Version=2.0", "TypeReductionMethod='karnikmendel'", 5, "type-2"),
        ("fcl", "y IS high", "y", 17, "no term"),
        ("fcl", "t IS cold", "t IS cold OR t IS warm AND " * 99 + "t IS cold", 17, "nests"),
        ("fcl", "END_FUZZIFY", "", 9, "cannot stand here"),
        ("fcl", "END_FUNCTION_BLOCK", "", 19, "ends too soon"),
        ("fcl", "TRAPE 0 0 2 2", "TRIAN 0 t 2", 10, "must be fixed"),
        ("fcl", "IF t IS cold", "IF u IS cold", 17, "no variable"),
        ("fcl", "IF t IS cold", "IF y IS low", 17, "cycle|itself"),
    ],
)
def test_what_is_broken_or_cannot_be_kept_is_refused_with_its_line(form, old, new, line, said):
    with pytest.raises(rulelang.RuleError, match=said) as caught:
        converted(form, old, new)
    assert (caught.value.diagnostics[0].file, caught.value.diagnostics[0].line) == (
        f"a.{form}",
        line,
    )


@pytest.mark.parametrize(
    ("edits", "said"),
    [
        (("centroid", "lom", "[0 12]", "[-1 12]"), "distance from 0"),
        ((*SUGENO["fis"], "'constant',[11]", "'linear',[11]"), "one number short"),
        ((*SUGENO["fis"], "1, 2 (", "1, -2 ("), "no hedge"),
    ],
)
def test_what_matlab_would_read_otherwise_is_refused(edits, said):
    with pytest.raises(rulelang.RuleError, match=said):
        converted("fis", *edits)


def test_function_blocks_that_share_names_are_converted_one_at_a_time():
    second = "END_FUNCTION_BLOCK\n" + FCL.replace("heater\n", "cooler\n").replace(
        "y IS high", "y IS low"
    )
    with pytest.raises(rulelang.RuleError, match="--block"):
        converted("fcl", "END_FUNCTION_BLOCK", second)
    assert y("fcl", 3, "END_FUNCTION_BLOCK", second, block="cooler") == pytest.approx(1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_command_reads_files_saved_on_windows(tmp_path, encoding):
    path, output = tmp_path / "Heater.FIS.txt", tmp_path / "heater.rules"
    path.write_text(FIS.replace("'t'", "'café'") + "\x1a", encoding, newline="\r\n")
    command("convert", path, "-o", output)
    assert rulelang.load(output).run({"café": 3})["y"] == blend(0.7, 0.3)


def test_the_command_reports_notes_and_writes_nothing_for_a_broken_file(tmp_path):
    done = command("convert", "-", input=FLL.replace("default: nan", "lock-previous: true"))
    assert "<stdin>:13" in done.stderr and "y := high" in done.stdout
    (tmp_path / "a.fll").write_text(FLL.replace("0 10 20", "0 10"))
    done = command("convert", tmp_path / "a.fll", "-o", tmp_path / "a.rules", status=1)
    assert "a.fll:8:" in done.stderr and not (tmp_path / "a.rules").exists()


TOKEN = r"\s+|[\w.]+|."
STRAYS = [
    "nan",
    "inf",
    "-inf",
    "1e999",
    "1e-320",
    "1e200",
    "0",
    "-1",
    "\n",
    "\x00",
    "é",
    "not",
    "any",
]


def mutated(text, choose):
    tokens = re.findall(TOKEN, text)
    for _ in range(choose.randint(1, 3)):
        at = choose.randrange(len(tokens))
        numbers = [index for index, token in enumerate(tokens) if token[:1].isdigit()]
        match choose.randrange(5):
            case 0:
                tokens[at : at + choose.choice([1, 1, 8, 60])] = [""]
            case 1:
                tokens.insert(at, choose.choice(tokens + STRAYS))
            case 2:
                tokens[at] = choose.choice(tokens)
            case _:
                tokens[choose.choice(numbers or [at])] = choose.choice(STRAYS[:8])
    return "".join(tokens)


@pytest.mark.parametrize("form", SYSTEMS)
def test_damaged_files_give_only_our_own_errors(form):
    choose, outcomes = random.Random(form), set()
    for _ in range(200):
        text = mutated(SYSTEMS[form], choose)
        try:
            rules = convert_source(Source(f"a.{form}", text), None, None, False).rules
            rules.run(dict.fromkeys(rules.inputs, 3))
            outcomes.add("converted")
        except rulelang.RuleError as error:
            assert error.diagnostics[0].file == f"a.{form}" and f"a.{form}:" in str(error)
            outcomes.add("refused")
    assert outcomes == {"converted", "refused"}


def test_matlab_ignores_a_shapes_spare_numbers():
    assert y("fis", 3, "[0 10 20]", "[0 10 20 7]") == y("fis", 3)


def test_a_function_on_an_input_is_a_singleton():
    edit = "TRIAN 0 10 20", "FUNCTION 1.5 * 2"
    assert y("fcl", 3, *edit) == blend(0.7, 1)
    assert y("fcl", 4, *edit) == blend(0.6, 0)


def test_a_file_may_be_in_a_named_encoding(tmp_path):
    (tmp_path / "a.fll").write_bytes(f"# Łódź\n{SYSTEMS['fll']}".encode("cp1250"))
    assert "Łódź" in command("convert", tmp_path / "a.fll", "--encoding", "cp1250").stdout
