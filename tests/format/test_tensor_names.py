import pytest

from pytflite.format.tensor_names import short_name

LAYER = "__main__.Net/bert.BertEncoder_encoder/bert.BertLayer_1/bert.BertSelfAttention_self"
LINEAR = "torch.nn.modules.linear.Linear"
SEQUENTIAL = "torch.nn.modules.container.Sequential"


@pytest.mark.parametrize(
    ("name", "short"),
    [
        (f"{LAYER};7", "encoder.layer.1.self"),
        (f"{LAYER};;{LAYER}/{LINEAR}_query;;{LAYER}/{LINEAR}_key;1", "encoder.layer.1.self.key"),
        (f"net.Net/{SEQUENTIAL}_features/{LINEAR}_3;", "features.3"),
        (f"net.Net/net._Block_up_proj/{LINEAR}_fc_1;", "up_proj.fc_1"),
        (f"{SEQUENTIAL}/{LINEAR}_0;1", "0 Linear"),
        ("__main__.Net;2", "Net"),
    ],
)
def test_a_tensor_from_pytorch_goes_by_its_module(name, short):
    assert short_name(name) == short


@pytest.mark.parametrize(
    "name", ["", "arith.constant3", "net/tf.nn.relu_1/Relu;net/conv/BiasAdd", "/model.0/conv/Conv"]
)
def test_other_names_stay(name):
    assert short_name(name) == name
