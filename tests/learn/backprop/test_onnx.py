import pickle

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, OrdinalEncoder, StandardScaler

import rulelang
from rulelang import learn
from rulelang.errors import RulelangError

from support.command import rulelang as command

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
node = helper.make_node


def to_onnx(*arguments, **options):
    """skl2onnx 1.20 imports two estimators, unused here, that scikit-learn 1.10 has removed."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor"):
            if not hasattr(linear_model, name):
                patch.setattr(linear_model, name, type(name, (), {}), raising=False)
        import skl2onnx
    return skl2onnx.to_onnx(*arguments, **options)


def points(rows, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).uniform(-2, 2, (rows, 2)), columns=["u", "v"])


def torch_style(middle, ending=(), classes=3):
    """`middle` leads from `a` to `b`, between two linear layers; `ending` from `scores` on."""
    random = np.random.default_rng(3)
    shapes = {"w1": (5, 2), "b1": (5,), "w2": (classes, 5), "b2": (classes,), "k": (5,)}
    weights = {name: random.normal(size=shape) for name, shape in shapes.items()}
    weights["b2"] /= 100
    weights["w2"] -= weights["w2"].mean(axis=1, keepdims=True)
    weights["positive"] = weights["k"] ** 2 + 1
    nodes = [
        node("Flatten", ["x"], ["flat"]),
        node("Gemm", ["flat", "w1", "b1"], ["a"], transB=1),
        *middle,
        node("Gemm", ["b", "w2", "b2"], ["scores"], transB=1, alpha=0.5, beta=2.0),
        *ending,
    ]
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", 2])],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)],
        [numpy_helper.from_array(each.astype(np.float32), name) for name, each in weights.items()],
    )
    return helper.make_model(graph, producer_name="pytorch")


def assert_agrees(rules, cases, expected):
    (answers,) = (column for _, column in rules.compile().run(cases).items())
    decided = answers.notna().to_numpy()
    assert decided.mean() > 0.5 and answers.nunique() > 1
    assert list(answers[decided]) == list(np.asarray(expected)[decided])


NORMALISED = node("BatchNormalization", ["a", "k", "b1", "k", "positive"], ["n"])


@pytest.mark.parametrize(
    ("middle", "ending", "classes"),
    [
        ([node("Relu", ["a"], ["b"])], [], 3),
        ([node("Sigmoid", ["a"], ["b"])], [node("LogSoftmax", ["scores"], ["y"], axis=1)], 3),
        ([node("Tanh", ["a"], ["b"])], [node("Sigmoid", ["scores"], ["y"])], 1),
        ([NORMALISED, node("Tanh", ["n"], ["t"]), node("Dropout", ["t"], ["b"])], [], 2),
    ],
)
def test_graphs_as_pytorch_exports_them(middle, ending, classes):
    model, cases = torch_style(middle, ending, classes), points(50_000, 1)
    (scores,) = ReferenceEvaluator(model).run(None, {"x": cases.to_numpy(np.float32)})
    best = scores.argmax(axis=1) if classes > 1 else (scores[:, 0] > 0.5).astype(int)
    names = np.array(["ant", "bee", "cow"][: max(2, classes)])
    rules = learn.extract(model, points(60).assign(kind=np.resize(names[::-1], 60)))
    assert_agrees(rules, cases, names[best])


def test_an_export_that_fixes_the_number_of_rows():
    model, cases = torch_style([node("Relu", ["a"], ["b"])]), points(2000, 1)
    (scores,) = ReferenceEvaluator(model).run(None, {"x": cases.to_numpy(np.float32)})
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 4
    model.graph.initializer.append(numpy_helper.from_array(np.array([4, -1]), "four rows"))
    model.graph.node[0].CopyFrom(node("Reshape", ["x", "four rows"], ["flat"]))
    rules = learn.extract(model, points(60).assign(kind=np.arange(60) % 3))
    assert_agrees(rules, cases, scores.argmax(axis=1))


@pytest.mark.parametrize("zipmap", [False, True])
def test_a_pipeline_as_scikit_learn_exports_it(zipmap):
    def table(rows, seed):
        random = np.random.default_rng(seed)
        return points(rows, seed).assign(
            u=lambda t: t.u.mask(random.random(rows) < 0.1),
            **{
                "eye colour": random.choice(["blue", "brown", ""], rows, p=[0.3, 0.6, 0.1]),
                "size": random.choice(["large", "small"], rows),
                "legs": random.choice([2, 4, 6], rows),
            },
        )

    fill = SimpleImputer(strategy="most_frequent", missing_values="")
    columns = make_column_transformer(
        (make_pipeline(fill, OneHotEncoder(drop="if_binary")), ["eye colour"]),
        (OrdinalEncoder(), ["size"]),
        (OneHotEncoder(), ["legs"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["u"]),
        (MinMaxScaler(), ["v"]),
    )
    train, cases = table(80, 0), table(5000, 1)
    risk = (train.u > 0) * 1 + (train["eye colour"] == "blue") + zipmap * (train.legs > 2)
    risk = np.array(["low", "low", "high", "top"])[risk]
    network = MLPClassifier((4,), solver="lbfgs", alpha=1, max_iter=40, random_state=0)
    model = make_pipeline(columns, network).fit(train, risk)
    exported = to_onnx(model, train[:1], options={"zipmap": zipmap})
    assert_agrees(learn.extract(exported, train.assign(risk=risk)), cases, model.predict(cases))


@pytest.mark.parametrize(
    ("middle", "ending", "name"),
    [
        ([node("LeakyRelu", ["a"], ["b"])], [], "LeakyRelu"),
        ([node("Softmax", ["a"], ["b"])], [], "Softmax"),
        ([node("Mul", ["a", "a"], ["b"])], [], "Mul"),
        ([node("Div", ["k", "a"], ["b"])], [], "Div"),
        ([node("Cast", ["a"], ["b"], to=TensorProto.INT64)], [], "Cast"),
        ([node("Relu", ["a"], ["r"]), node("Add", ["r", "a"], ["b"])], [], "Add"),
        (
            [node("Relu", ["a"], ["b"])],
            [node("Softmax", ["scores"], ["p"]), node("Mul", ["p", "b2"], ["y"])],
            "Mul",
        ),
        ([node("Relu", ["nowhere"], ["b"])], [], "not a well-formed"),
    ],
)
def test_other_graphs_are_refused_by_name(middle, ending, name):
    with pytest.raises(RulelangError, match=name):
        learn.extract(torch_style(middle, ending), points(10))


def test_a_regressor_is_refused():
    rows = points(10).to_numpy()
    with pytest.raises(RulelangError, match="MLPRegressor"):
        learn.extract(to_onnx(MLPRegressor(max_iter=1).fit(rows, rows[:, 0]), rows), points(10))


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize(("name", "protocol"), [("a.pkl", 0), ("a.onnx", 4), ("a.onnx", 0)])
def test_a_pickle_is_never_loaded(tmp_path, name, protocol):
    (tmp_path / name).write_bytes(pickle.dumps(Marker(tmp_path / "loaded"), protocol))
    with pytest.raises(RulelangError, match=r"pickle|ONNX file"):
        learn.extract(tmp_path / name, points(10))
    assert not (tmp_path / "loaded").exists()


def test_the_command_gives_what_the_function_does(tmp_path):
    net, table = tmp_path / "net.onnx", tmp_path / "table.csv"
    onnx.save(torch_style([node("Relu", ["a"], ["b"])]), net)
    points(30).to_csv(table, index=False)
    done = command("extract", net, table, "--target", "kind", "--range", "u=-3..3")
    assert done.stdout == rulelang.dumps(learn.extract(net, table, "kind", ranges={"u": (-3, 3)}))
    assert "input u: -3..3" in done.stdout and "of the table's 30 rows" in done.stderr
