"""The package as a whole: its imports, types, docstrings and reprs."""

import ast
import doctest
import importlib
import inspect
import json
import pkgutil
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import widrow as wr
from widrow import _core, _model, _options

from support import run_python

MODELS = list(_model._CLASSES.values())
MODULES = [module.name for module in pkgutil.walk_packages(wr.__path__, "widrow.")]
NEEDS = {"widrow.dimod": "dimod", "widrow._exports.onnx": "onnx", "widrow.plot": "matplotlib"}
X, XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def test_importing_and_using_it_loads_no_other_library():
    loaded = run_python(
        "import sys, numpy\n"
        "before = set(sys.modules)\n"
        "import widrow as wr\n"
        "model = wr.MLPClassifier().set_params(max_epochs=2).fit([[0], [1]], ['a', 'b'])\n"
        "repr(model), model.score([[0]], ['a']), wr.AutoAssociator().fit_transform([[1, 2]])\n"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before})"
    )
    assert set(loaded.split()) - sys.stdlib_module_names <= {"widrow", "numpy"}


@pytest.mark.parametrize(
    ("package", "use", "advice"),
    [
        ("matplotlib", "wr.plot.hinton([[1]])", "pip install matplotlib"),
        ("tqdm", "wr.Perceptron(verbose=True).fit([[0], [1]], [0, 1])", "pip install tqdm"),
        ("onnx", "wr.Perceptron.from_weights([1]).to_onnx()", "pip install onnx"),
        ("sklearn", "wr.MLP().get_metadata_routing()", "pip install scikit-learn"),
        ("dimod", "import widrow.dimod", "pip install dimod"),
    ],
)
def test_a_missing_extra_says_what_to_install(package, use, advice):
    assert advice in run_python(
        f"import sys; sys.modules[{package!r}] = None\n"
        f"import widrow as wr\ntry: {use}\nexcept ImportError as error: print(error)"
    )


def test_every_kind_of_the_core_has_an_exported_class():
    assert sorted(cls.__name__ for cls in MODELS) == sorted(_core.model_kinds())
    assert all(cls.__name__ in wr.__all__ for cls in MODELS)


@pytest.mark.parametrize("cls", MODELS)
def test_the_defaults_are_those_of_the_core(cls):
    core = json.loads(_core.Model(cls._kind, "{}").options())
    python = json.loads(_options.to_json(cls()._core_options()))
    if cls is wr.Population:
        python["vary"] = {}  # which Python spells None
    assert python == core


@pytest.mark.parametrize("cls", MODELS)
def test_a_class_has_an_example_and_its_methods_have_docstrings(cls):
    assert ">>>" in cls.__doc__
    public = [name for name in dir(cls) if name[0] != "_" and name not in ("callback", "verbose")]
    assert [name for name in public if not inspect.getdoc(getattr(cls, name))] == []


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_in_docstrings(name):
    for prefix, library in NEEDS.items():
        if name.startswith(prefix):
            pytest.importorskip(library)
    assert doctest.testmod(importlib.import_module(name)).failed == 0


def test_the_stub_matches_the_compiled_module():
    """Names, kinds and numbers of arguments, against the signatures that pybind11 writes."""

    def compare(definitions, compiled):
        declared = {node.name: node for node in definitions if hasattr(node, "name")}
        assert declared.keys() - {"__init__"} == {n for n in dir(compiled) if n[0] != "_"}
        for name, node in declared.items():
            member = getattr(compiled, name)
            if isinstance(node, ast.ClassDef):
                compare(node.body, member)
                continue
            arguments, result = member.__doc__.splitlines()[0].rsplit(" -> ", 1)
            names = [a.arg for a in node.args.posonlyargs + node.args.args]
            assert len(names) == len(re.findall(r"\b(self|arg\d+):", arguments)), name
            assert ("self" in names) == ("self:" in arguments), name
            if result in ("None", "str", "int", "bool", "bytes", "list[str]"):
                assert ast.unparse(node.returns) == result, name

    folder = Path(wr.__file__).parent
    assert (folder / "py.typed").exists()
    compare(ast.parse((folder / "_core.pyi").read_text()).body, _core)


def test_a_repr_shows_the_options_that_differ_from_the_defaults():
    assert repr(wr.MLP()) == "MLP()"
    assert repr(wr.MLP((8, 2), tol=None, callback=print)) == (
        "MLP(hidden=(8, 2), tol=None, callback=print)"
    )
    assert repr(wr.MLP((9,), learning_rate=[0.5] * 99, random_state=np.random.default_rng())) == (
        "MLP(hidden=(9,), learning_rate=list of 99, random_state=Generator(PCG64))"
    )
    sweep = wr.Population(wr.MLP(3), vary={"momentum": np.zeros(500)})
    assert repr(sweep) == (
        "Population(network=MLP(hidden=3), vary={'momentum': array of shape (500,)})"
    )


def test_results_have_short_reprs(rng):
    patterns = rng.integers(0, 2, (3, 300))
    memory, machine = wr.Hopfield().fit(patterns), wr.BoltzmannMachine.from_qubo(np.eye(300))
    recalled = memory.recall(patterns, trace=True)
    results = [
        *(recalled, recalled.trace, memory.recall(patterns[0]), memory.diagnose(patterns)),
        *(machine.anneal(n_sweeps=2), machine.sample(9, burn_in=0), memory.scan_basins([0, 0.1])),
        *(wr.MLP(random_state=1).fit(X, XOR).report_, wr.LinearAssociator().fit(X, XOR).report_),
    ]
    for result in results:
        assert re.fullmatch(rf"{type(result).__name__}\(.{{5,110}}\)", repr(result))


def test_a_subclass_with_its_own_signature_keeps_its_options():
    class Wide(wr.MLP):
        def __init__(self, hidden=(9,), label="wide"):
            super().__init__(hidden, output="linear")
            self.label = label

    assert Wide().partial_fit([[0, 1]], [5.0]).weights_[0].shape == (9, 2)
