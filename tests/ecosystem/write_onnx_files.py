"""Writes onnx_files/: tiny networks as PyTorch, Keras and skl2onnx export them.

answers.npz holds the inputs, and what each framework's own model makes of them. It needs
``pip install torch onnxscript skl2onnx tensorflow-cpu tf2onnx``.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx

FOLDER = Path(__file__).parent / "onnx_files"
MEAN, DEVIATION = np.float32([1000, 0, -3]), np.float32([2, 0.01, 50])
X = np.random.default_rng(0).normal(size=(24, 3)).astype(np.float32)
RAW = X * DEVIATION + MEAN


def from_torch(scratch):
    import torch
    from torch import nn

    class Scaled(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.tensor(MEAN))
            self.register_buffer("deviation", torch.tensor(DEVIATION))
            self.layers = nn.Sequential(nn.Linear(3, 6), nn.Tanh(), nn.Linear(6, 1))

        def forward(self, x):
            return (self.layers((x - self.mean) / self.deviation) * 40 + 300).squeeze(-1)

    def networks():
        torch.manual_seed(0)
        units = nn.ReLU(), nn.GELU(), nn.SiLU(), nn.Softplus(beta=2), nn.Sigmoid(), nn.Tanh()
        layers = [part for unit in units for part in (unit, nn.Linear(4, 4))]
        for layer in layers[1::2]:
            nn.init.orthogonal_(layer.weight, 2)
        yield "units", nn.Sequential(nn.Linear(3, 4), *layers), X
        yield "scaled", Scaled(), RAW
        normed = nn.Sequential(
            *(nn.Flatten(), nn.Linear(3, 5, bias=False), nn.BatchNorm1d(5), nn.ReLU()),
            *(nn.BatchNorm1d(5), nn.Dropout(), nn.Linear(5, 3), nn.Softmax(dim=1)),
        )
        normed(torch.tensor(X))  # moves the running statistics
        yield "softmax", normed, X[:, None]
        yield "double", nn.Sequential(nn.Linear(3, 2), nn.SiLU()).double(), X.astype(float)
        yield "vector", nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2)), X
        yield "leaky", nn.Sequential(nn.Linear(3, 4), nn.LeakyReLU(), nn.Linear(4, 1)), X

    for exporter in ("torch", "torchscript"):
        for name, network, rows in networks():
            example = torch.tensor(rows[0] if name == "vector" else rows[:2])
            options = {"dynamo": False, "opset_version": 14}
            if exporter == "torch":
                options = {"dynamic_shapes": [None if name == "vector" else {0: "rows"}]}
            torch.onnx.export(network.eval(), (example,), scratch, **options)
            answer = network(torch.tensor(rows)).detach().numpy()
            yield f"{exporter}_{name}", onnx.load(scratch), rows, answer


def from_keras(scratch):
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    units = "relu", "gelu", "silu", "softplus", "sigmoid", "tanh"
    norm = layers.BatchNormalization(beta_initializer="normal", moving_mean_initializer="normal")
    networks = {
        "units": ([layers.Dense(4, unit, bias_initializer="normal") for unit in units], X),
        "scaled": (
            [
                layers.Rescaling(list(1 / DEVIATION), list(-MEAN / DEVIATION)),
                *(layers.Dense(5, "tanh"), norm, layers.Dense(2)),
                layers.Rescaling(40, 300),
            ],
            RAW,
        ),
        # The exporter leaves this layer's constants out of the file, and lists them as inputs.
        "incomplete": ([layers.Normalization(mean=MEAN, variance=DEVIATION), layers.Dense(1)], X),
        "softmax": ([layers.Dense(5, "relu"), layers.Dropout(0.5), layers.Dense(3, "softmax")], X),
    }
    for name, (parts, rows) in networks.items():
        network = keras.Sequential([keras.Input((3,)), *parts])
        answer = network(rows).numpy()
        network.export(scratch, format="onnx", verbose=False)
        yield f"keras_{name}", onnx.load(scratch), rows, answer


def from_sklearn(_):
    from skl2onnx import to_onnx
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler, StandardScaler

    brief = {"hidden_layer_sizes": (5, 4), "max_iter": 20, "random_state": 0}
    models = {
        "scaled": (make_pipeline(StandardScaler(), MLPRegressor(**brief)), RAW, X[:, 0]),
        "double": (
            make_pipeline(MinMaxScaler(), MLPRegressor(activation="tanh", **brief)),
            RAW.astype(float),
            X[:, :2],
        ),
        "softmax": (MLPClassifier(activation="logistic", **brief), X, X.argmax(axis=1)),
        "binary": (MLPClassifier(**brief), X, np.where(X[:, 0] > 0, "yes", "no")),
    }
    for name, (model, rows, y) in models.items():
        answer = getattr(model.fit(rows, y), "predict_proba", model.predict)(rows)
        yield f"sklearn_{name}", to_onnx(model, rows[:1]), rows, answer


def main():
    warnings.simplefilter("ignore")
    FOLDER.mkdir(parents=True, exist_ok=True)
    answers = {}
    with tempfile.TemporaryDirectory() as folder:
        for exporter in (from_sklearn, from_torch, from_keras):
            for name, proto, rows, answer in exporter(f"{folder}/scratch.onnx"):
                for node in proto.graph.node:  # these hold the paths of this machine
                    node.ClearField("metadata_props")
                onnx.save(proto, FOLDER / f"{name}.onnx")
                answers[f"{name}.X"] = rows.reshape(len(rows), -1)
                answers[f"{name}.y"] = answer.reshape(len(rows), -1)
    np.savez_compressed(FOLDER / "answers.npz", **answers)


if __name__ == "__main__":
    main()
