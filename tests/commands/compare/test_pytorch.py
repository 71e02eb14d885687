"""Arrays from PyTorch's forward hooks, and the helper that records them."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pytflite import UsageError
from pytflite.format.reader import load_model
from pytflite.format.writer import write_model
from pytflite.testing import record_module
from tests.commands.compare.examples import compare, edited
from tests.support.build import Net, const, out, rand

X = np.random.default_rng(0).normal(size=(1, 6)).astype(np.float32)


class Tensor:
    def __init__(self, values):
        self.values, self.dtype = values, values.dtype

    def detach(self):
        return self

    cpu = detach

    def numpy(self):
        return self.values


class Module:
    """As much of torch.nn.Module as is recorded. Without a function, it calls each member."""

    def __init__(self, function=None, /, **members):
        self.function, self.members, self.hooks, self.training = function, members, [], True

    def named_modules(self, prefix=""):
        yield prefix, self
        for name, member in self.members.items():
            yield from member.named_modules(f"{prefix}.{name}".lstrip("."))

    def register_forward_hook(self, hook):
        self.hooks.append(hook)
        return SimpleNamespace(remove=lambda: self.hooks.remove(hook))

    def eval(self):
        for _, module in self.named_modules():
            module.training = False

    def __call__(self, x):
        assert not self.training
        y = Tensor(self.function(x.values)) if self.function else x
        for member in self.members.values():
            y = member(y)
        for hook in self.hooks:
            hook(self, (x,), y)
        return y


def network():
    block = Module(
        scale=Module(lambda x: x * 2),
        act=Module(lambda x: np.maximum(x, 0, out=x)),
        drop=Module(lambda x: x),
    )
    return Module(block=block, head=Module(np.exp), tail=Module(np.tanh))


def converted(factor):
    """The activation is fused into the product, and the output is named after the signature."""
    net, block = Net(), "net.Net/net.Block_block"
    operands = [rand("float32", (1, 6)), const([factor], "float32")]
    y = net.op("MUL", operands, out("float32"), fused_activation_function=1)
    grown = net.op("EXP", [y], out("float32"))
    last = net.op("TANH", [grown], out("float32"))
    names = {0: "args_0", y: f"{block}/nn.ReLU_act;;{block}/nn.Scale_scale;", last: "output_0"}
    for index, name in (names | {grown: "net.Net/nn.Exp_head;"}).items():
        net.tensors[index] = replace(net.tensors[index], name=name)
    return write_model(net.model(last))


def test_a_module_is_recorded_and_left_as_it_was():
    module = network()
    arrays = record_module(module, Tensor(X))
    assert set(arrays) == {name for name, _ in module.named_modules() if name} | {
        "args_0",
        "output_0",
    }
    np.testing.assert_array_equal(arrays["block.scale"], X * 2)  # before the ReLU in place
    assert all(layer.training and not layer.hooks for _, layer in module.named_modules())
    assert "x" in record_module(module, x=Tensor(X))
    with pytest.raises(UsageError, match=r"takes a torch\.nn\.Module"):
        record_module(np.tanh, X)


def test_a_recorded_module_is_a_side():
    arrays = record_module(network(), Tensor(X))
    result = compare(arrays, converted(2))
    assert result.passed
    assert [layer.reference_name for layer in result.layers] == ["block.act", "head", "output_0"]
    assert {item.name: item.reason for item in result.unpaired} == {
        "block.scale": "the converter folded it into node 0",
        "block.drop": "it repeats 'block.act'",
        "block": "it repeats 'block.act'",
        "tail": "it repeats 'output_0'",
    }
    assert compare(arrays, converted(-2)).first_divergence.short_name == "block.act"


@pytest.mark.parametrize("prefix", ["", "bert.", "bert.encoder."])
def test_hooks_pair_with_or_without_the_wrappers_around_a_model(corpus, prefix):
    hooks = np.load(corpus / "pytorch/bert_hooks.npz")
    arrays = {name.removeprefix(prefix): hooks[name] for name in hooks}
    result = compare(arrays, corpus / "pytorch/bert_f32.tflite")
    assert (result.passed, len(result.layers)) == (True, 13)
    folded = [item.name for item in result.unpaired if "folded" in (item.reason or "")]
    assert [name.rpartition(".")[2] for name in folded] == ["query", "key"] * 2


@pytest.mark.parametrize(("node", "blamed"), [(41, 41), (55, 55), (107, 107), (24, 41)])
def test_a_wrong_layer_is_located_by_hooks(corpus, node, blamed):
    model = corpus / "pytorch/bert_f32.tflite"
    main = load_model(model).subgraphs[0]
    weights = main.tensors[index := main.operators[node].inputs[1]]
    flipped = memoryview(np.frombuffer(weights.data, np.float32)[::-1].tobytes())
    changed = edited(model, {index: replace(weights, data=flipped)})
    first = compare(corpus / "pytorch/bert_hooks.npz", changed).first_divergence
    assert first.node == blamed
    assert node == blamed or "without a partner" in first.causes[-1].text
