"""Network on hand-written models, checked against their own forward passes."""

import copy
import json
import threading

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from networks.toys import PICTURES, PIXELS, Call, close, network
from PIL import Image
from torch import nn


@pytest.fixture(autouse=True)
def _seeded(empty_cache):
    torch.manual_seed(0)


class Residual(nn.Module):
    """In-place activations, one ReLU called three times, a skip connection and dropout."""

    def __init__(self, pack=lambda logits: logits, outputs=3):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 5, 3, 2, 1), nn.BatchNorm2d(5))
        self.relu = nn.ReLU(inplace=True)
        self.inner, self.outer = nn.Conv2d(5, 6, 3, padding=1), nn.Conv2d(6, 5, 3, padding=1)
        self.drop, self.fc, self.pack = nn.Dropout(), nn.Linear(5, outputs), pack

    def forward(self, x):
        skip = self.relu(self.stem(x))
        return self.finish(self.inner(skip), skip)

    def finish(self, inner, skip):
        x = self.outer(self.relu(inner))
        x += skip
        return self.pack(self.fc(self.drop(self.relu(x).mean((2, 3)))))


def test_features_are_read_before_an_in_place_activation():
    model = Residual().eval()
    expected = model.stem(PIXELS).detach().permute(0, 2, 3, 1)
    features = network(model, "stem", batch_size=4).features(PICTURES)
    assert features.dtype == np.float32 and features.min() < 0
    close(features, expected)


def test_head_holds_the_skip_connection_and_matches_in_value_and_gradient():
    model = Residual().eval()
    features = torch.randn(4, 8, 8, 6, requires_grad=True)
    before = features.detach().clone()
    skip = model.stem(PIXELS[2:3]).relu()
    expected = model.finish(features.permute(0, 3, 1, 2).clone(), skip)
    logits = network(model, "inner").head(PICTURES[2])(features)
    close(logits.detach(), expected.detach())
    close(*(torch.autograd.grad(y[:, 0].sum(), features)[0] for y in (logits, expected)))
    assert torch.equal(features, before)


@pytest.mark.parametrize(
    "layer", ["stem.0", "stem", "relu#0", "inner", "relu#1", "outer", "relu#2"]
)
def test_head_agrees_with_the_edited_model_at_every_layer(layer):
    net = network(Residual(), layer)
    features = torch.from_numpy(net.features(PICTURES[:1]))
    head = net.head(PICTURES[0])
    for _ in range(2):  # a call must leave the record as it was
        close(head(torch.cat([features, 1 - features]))[:1], net.logits(PICTURES[:1]))
    close(head(1 - features), net.edited(lambda a: 1 - a).logits(PICTURES[:1]))


class SideEffects(nn.Module):
    """The encoder hands its skip connection over through an attribute."""

    class Encoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Conv2d(3, 4, 1), nn.Conv2d(4, 4, 1)

        def forward(self, x):
            self.skip = self.first(x)
            return self.second(self.skip.relu())

    def __init__(self):
        super().__init__()
        self.encoder, self.last, self.num_classes = self.Encoder(), nn.Conv2d(8, 2, 1), 2

    def forward(self, x):
        x -= 0.5
        return self.last(torch.cat([self.encoder(x), self.encoder.skip], 1)).tanh().mean((2, 3))


@pytest.mark.parametrize("build, layer", [(Residual, "inner"), (SideEffects, "encoder")])
def test_head_runs_only_the_convolution_after_the_cut(build, layer, monkeypatch):
    model = build()
    model(PIXELS.clone())  # may leave a tensor with a gradient history on the model
    net = network(model, layer)
    features, logits = net.features(PICTURES[:1]), net.logits(PICTURES[:1])
    head, calls, convolve = net.head(PICTURES[0]), [], F.conv2d
    monkeypatch.setattr(F, "conv2d", lambda *args: calls.append(1) or convolve(*args))
    close(head(features.repeat(3, 0)), logits.repeat(3, 0))
    assert len(calls) == 1


def test_the_model_comes_back_as_it_was():
    model = Residual().train()
    model.stem.eval()
    model.inner.requires_grad_(False)
    model.lock = threading.Lock()
    state = copy.deepcopy(model.state_dict())
    net = network(model, "inner")
    close(net.logits(PICTURES), net.logits(PICTURES[::-1])[::-1])  # so dropout is off
    net.head(PICTURES[0])(torch.ones(1, 8, 8, 6, requires_grad=True)).sum().backward()
    net.forward(PIXELS.clone().requires_grad_()).sum().backward()
    edited = net.edited(torch.zeros_like).model
    edited(PIXELS).sum().backward()
    torch.optim.SGD(edited.parameters(), lr=1).step()
    assert model.training and not model.stem.training
    assert model.fc.weight.requires_grad and not model.inner.weight.requires_grad
    assert all(p.grad is None and p.is_contiguous() for p in model.parameters())
    assert all(torch.equal(state[name], value) for name, value in model.state_dict().items())
    assert not any(m._forward_hooks or "forward" in vars(m) for m in model.modules())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_precisions(dtype):
    model = Residual().to(dtype).eval()
    net = network(model, "inner")
    close(net.logits(PICTURES), copy.deepcopy(model).float()(PIXELS).detach())
    assert net.head(PICTURES[0])(torch.ones(1, 8, 8, 6, dtype=dtype)).dtype == dtype
    assert model.fc.weight.dtype == dtype


@pytest.mark.parametrize(
    "pack, output",
    [
        (lambda y: (y, None, 2 * y), 0),
        (lambda y: (2 * y, y), 1),
        (lambda y: {"embedding": 2 * y, "logits": y}, None),
        (lambda y: {"embedding": 2 * y, "scores": y}, "scores"),
        (lambda y: y[:, :, None, None], None),
        (torch.squeeze, None),
    ],
)
@pytest.mark.parametrize("outputs", [1, 3])
def test_outputs_in_any_wrapping(pack, output, outputs):
    model = Residual(outputs=outputs).eval()
    expected = model(PIXELS).detach()
    model.pack = pack
    net = network(model, "inner", output=output)
    close(net.logits(PICTURES), expected)
    close(net.head(PICTURES[0])(net.features(PICTURES[:1])), expected[:1])
    assert len(net.class_names) == outputs


@pytest.mark.parametrize("width", [5, 8])  # with 8, the shape alone cannot tell the layout
@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: (None, x), lambda x: {"map": x}])
def test_channels_last_features_in_tuples_and_dictionaries(width, wrap):
    def pool(x):
        return (x["map"] if isinstance(x, dict) else x[1] if isinstance(x, tuple) else x).mean(
            (1, 2)
        )

    convolution = nn.Conv2d(3, width, 3, 2, 1)
    model = nn.Sequential(convolution, Call(lambda x: wrap(x.permute(0, 2, 3, 1))), Call(pool))
    expected = convolution(PIXELS).detach().permute(0, 2, 3, 1)
    for layer in "01":
        net = network(model, layer)
        close(net.features(PICTURES), expected)
        close(net.head(PICTURES[0])(expected), expected.mean((1, 2)))


def test_a_grey_model_that_flattens_with_view():
    model = nn.Sequential(
        nn.Conv2d(1, 2, 3),
        nn.Conv2d(2, 2, 3),
        Call(lambda x: x.view(len(x), -1)),
        nn.Linear(288, 2),
    )
    net = network(model, "1", mean=0.25, std=2)
    expected = model((PIXELS[:, :1] - 0.25) / 2).detach()
    close(net.head(PICTURES[0])(net.features(PICTURES[:, :1])), expected)


def test_files_and_arrays_give_the_same_features(tmp_path):
    Image.fromarray(PICTURES[0].transpose(1, 2, 0)).save(tmp_path / "one.png")
    net = network(Residual(), "inner")
    for source in (tmp_path, PIXELS[0], PICTURES[0].transpose(1, 2, 0)):
        close(net.features(source), net.features(PICTURES[:1]))


def test_classifier_exists_only_before_pooling():
    model = Residual()
    net = network(model, "relu#2")
    weight, bias = net.classifier()
    close(net.features(PICTURES).mean((1, 2)) @ weight.T + bias, net.logits(PICTURES))
    with pytest.raises(ValueError, match="does not feed average pooling"):
        net.at("outer").classifier()


def test_cache_is_used_and_a_damaged_entry_recomputed(empty_cache, monkeypatch):
    net = network(Residual(), "stem", cache=True)
    first, seen, convolve = net.features(PICTURES), [], F.conv2d
    monkeypatch.setattr(F, "conv2d", lambda x, *args: seen.append(len(x)) or convolve(x, *args))
    close(net.features(PICTURES), first)
    assert sum(seen) == 2
    (entry,) = empty_cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    close(net.features(PICTURES), first)
    assert sum(seen) == 4 + len(PICTURES)


def test_cache_follows_weights_preprocessing_hooks_and_code():
    model = nn.Sequential(nn.Conv2d(3, 4, 3, bias=False), Call(lambda x: x))
    net = network(model, "1", cache=True)
    first, identity = net.features(PICTURES), net.identity()
    assert json.loads(json.dumps(identity)) == identity
    model[0].weight.data *= 2
    close(net.features(PICTURES), 2 * first)
    assert net.identity() != identity
    close(network(model, "1", std=2, cache=True).features(PICTURES), first)
    close(net.edited(lambda a: 3 * a).features(PICTURES), 6 * first)
    assert net.edited(lambda a: a).identity()["weights"] != net.identity()["weights"]
    model[1] = Call(lambda x: -x)
    close(net.features(PICTURES), -2 * first)


def test_a_copy_of_a_model_made_in_inference_mode_is_its_own():
    with torch.inference_mode():
        model = Residual().eval()
        twin = network(model, "inner").edited(lambda a: a).model
    for ours, theirs in zip(twin.state_dict().values(), model.state_dict().values(), strict=True):
        assert torch.equal(ours, theirs) and ours.data_ptr() != theirs.data_ptr()
        assert not ours.is_inference()


def test_a_network_made_in_inference_mode_still_differentiates():
    with torch.inference_mode():
        head = network(Residual(), "inner").head(PICTURES[0])
    features = torch.ones(1, 8, 8, 6, requires_grad=True)
    assert torch.autograd.grad(head(features).sum(), features)[0].any()


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda net: net.at("iner"), r"Is it 'inner'\? Choose from .*'stem' \(8x8x5\)"),
        (lambda net: net.at("fc"), "no spatial grid.*Choose from"),
        (lambda net: net.at("relu"), "more than once.*'relu#0', 'relu#1'"),
        (lambda net: network(net.model).features(PICTURES), "No layer was named"),
        (lambda net: net.head(PICTURES), "one picture, got 9"),
        (lambda net: net.head(PICTURES[0])(torch.ones(1, 6, 8, 8)), r"\(B, 8, 8, 6\)"),
        (lambda net: net.forward(PICTURES), "must be floats"),
        (lambda net: net.features(PIXELS - 0.5), "normalised"),
        (lambda net: net.edited(lambda a: a[0]), "edit must return"),
        (lambda net: net.edited(lambda a: a / 0).features(PICTURES), "NaN or infinite"),
        (lambda net: network(net.model, std=0), "std must be positive"),
        (lambda net: network(net.model, mean=(0, 0)), "one number or three"),
        (lambda net: network(net.model, output="x").logits(PICTURES), "output='x'"),
        (lambda net: network(net.model.state_dict()), "state_dict into its model"),
        (lambda net: network(nn.Sequential(nn.Flatten(), nn.Linear(9, 2))), "pass size="),
        (lambda net: network(net.model.stem).logits(PICTURES), "no classifier"),
    ],
)
def test_mistakes_say_what_would_do(mistake, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mistake(network(Residual(), "inner"))


@pytest.mark.parametrize(
    "rest, message",
    [
        (lambda x: torch.ones(len(x), 2), "does not change the model's output"),
        (lambda x: x.mean((2, 3)) + torch.randn(len(x), 4), "different logits"),
        (lambda x: x.detach().mean((2, 3)), "No gradient"),
    ],
)
def test_layers_without_a_usable_head(rest, message):
    net = network(nn.Sequential(nn.Conv2d(3, 4, 1), Call(rest)), "0")
    with pytest.raises(ValueError, match=message):
        net.head(PICTURES[0])(torch.ones(1, 16, 16, 4, requires_grad=True))


def test_too_many_features_are_refused(monkeypatch):
    monkeypatch.setattr("ssccd_utils.networks.network.MAX_FEATURE_BYTES", 1000)
    with pytest.raises(ValueError, match="the limit is"):
        network(Residual(), "inner").features(PICTURES)


@pytest.mark.cuda
@pytest.mark.parametrize("home", ["cpu", "cuda"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_model_and_inputs_on_any_device(home, device):
    model = Residual().eval()
    expected = model(PIXELS).detach()
    net = network(model.to(home), "inner", device=device)
    close(net.logits(PIXELS.cuda()), expected, 1e-2)
    features = torch.from_numpy(net.features(PICTURES[:1]))
    close(net.head(PICTURES[0])(features), expected[:1], 1e-2)
    close(net.head(PICTURES[0])(features.cuda()).cpu(), expected[:1], 1e-2)
    assert model.fc.weight.device.type == home


def test_a_module_may_take_arguments_of_any_name():
    class Scaled(nn.Conv2d):
        def forward(self, x, name, forward):
            return super().forward(x) * name * forward

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.fc = Scaled(3, 4, 1), nn.Linear(4, 2)

        def forward(self, x):
            return self.fc(self.first(x, name=2, forward=3).mean((2, 3)))

    model = Model()
    net = network(model, "first")
    close(net.head(PICTURES[0])(net.features(PICTURES)), model(PIXELS).detach())
