"""Remake tests/commands/repair/models/: tiny networks that ai-edge-quantizer converts badly.

Needs `pip install torch litert-torch ai-edge-quantizer`. Nothing else in the project does.
The weights are random, and each network has one planted fault. All take normal noise.
"""

import tempfile
from pathlib import Path

import litert_torch
import torch
from ai_edge_quantizer import quantizer, recipe
from torch import nn

FOLDER = Path(__file__).resolve().parents[1] / "tests/commands/repair/models"
IMAGE, SEQUENCE = (1, 3, 8, 8), (1, 6, 16)


def scale_channels(writer, reader, channels, factor):
    """The network stays the same if only a ReLU stands between the two layers."""
    writer.weight.data[channels] *= factor
    writer.bias.data[channels] *= factor
    if getattr(reader, "groups", 1) > 1:
        reader.weight.data[channels] /= factor
    else:
        reader.weight.data[:, channels] /= factor


class Residual(nn.Module):
    """One channel is 100 times too large, before the given activation."""

    def __init__(self, activation):
        super().__init__()
        self.stem, self.a, self.b, self.c = (nn.Conv2d(n, 8, 3, padding=1) for n in (3, 8, 8, 8))
        self.activation, self.head = activation, nn.Linear(8, 6)
        for layer in (self.stem, self.a, self.b, self.c):
            nn.init.kaiming_normal_(layer.weight)
        scale_channels(self.a, self.b, [2], 100)

    def forward(self, x):
        x = self.stem(x).relu()
        x = (x + self.b(self.activation(self.a(x)))).relu()
        return self.head(self.c(x).relu().permute(0, 2, 3, 1))


class Mobile(nn.Sequential):
    """Most channels into a depthwise layer are 60 times too small, behind a ReLU6."""

    def __init__(self):
        layers = nn.Conv2d(3, 12, 1), nn.Conv2d(12, 12, 3, groups=12), nn.Conv2d(12, 6, 1)
        super().__init__(layers[0], nn.ReLU6(), layers[1], nn.ReLU6(), layers[2])
        scale_channels(layers[0], layers[1], slice(2, None), 1 / 60)


class Detector(nn.Module):
    """Boxes in pixels are joined with scores below 1."""

    def __init__(self):
        super().__init__()
        self.stem, self.boxes, self.scores = (
            nn.Conv2d(3, 8, 3),
            nn.Conv2d(8, 4, 1),
            nn.Conv2d(8, 3, 1),
        )

    def forward(self, x):
        x = self.stem(x).relu()
        parts = self.boxes(x).sigmoid() * 640, (self.scores(x) * 4).sigmoid()
        return torch.cat(parts, 1).flatten(2)


class Transformer(nn.Module):
    """One feature of the attention's values is 100 times too large."""

    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(16)
        self.query, self.key, self.value, self.mix, self.head = (
            nn.Linear(16, 16) for _ in range(5)
        )
        scale_channels(self.value, self.mix, [5], 100)

    def forward(self, x):
        attended = (self.query(x) @ self.key(x).mT).softmax(-1) @ self.value(x)
        return self.head(nn.functional.gelu(self.norm(x + self.mix(attended))))


def with_float_ends(rules):
    ends = [
        {"regex": ".*", "operation": op, "algorithm_key": "no_quantize"}
        for op in ("INPUT", "OUTPUT")
    ]
    return [*rules, *ends]


INT8 = {"int8": recipe.static_wi8_ai8()}
NETWORKS = {
    "residual": (lambda: Residual(nn.ReLU()), IMAGE, INT8),
    "hard_swish": (lambda: Residual(nn.Hardswish()), IMAGE, INT8),
    "mobile": (Mobile, IMAGE, INT8),
    "detector": (Detector, IMAGE, INT8 | {"float_ends": with_float_ends(INT8["int8"])}),
    "transformer": (
        Transformer,
        SEQUENCE,
        INT8 | {"dynamic": recipe.dynamic_wi8_afp32(), "int4": recipe.dynamic_wi4_afp32()},
    ),
}


def main():
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, (build, shape, recipes) in NETWORKS.items():
        torch.manual_seed(0)
        network, samples = build().eval(), torch.randn(64, *shape)
        with tempfile.TemporaryDirectory() as folder:
            litert_torch.convert(network, (samples[0],)).export(f"{folder}/float.tflite")
            content = Path(folder, "float.tflite").read_bytes()
        (FOLDER / f"{name}.float32.tflite").write_bytes(content)
        feeds = {"serving_default": [{"args_0": sample.numpy()} for sample in samples]}
        for mode, rules in recipes.items():
            tool = quantizer.Quantizer(bytearray(content), rules)
            result = tool.quantize(tool.calibrate(feeds) if tool.need_calibration else None)
            (FOLDER / f"{name}.{mode}.tflite").write_bytes(result.quantized_model)


if __name__ == "__main__":
    main()
