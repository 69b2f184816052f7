"""No copy, cache or checkpoint serves the result of another model."""

import threading
from functools import partial

import numpy as np
import pytest
import torch
from networks.toys import PICTURES, PIXELS, Call, classifier, close, network
from torch import nn

from ssccd_utils.networks import train
from ssccd_utils.networks.toys import training

pytestmark = pytest.mark.usefixtures("empty_cache")
LABELS = np.arange(9) % 3


def from_source(source, **names):
    """What a notebook cell leaves in its global names."""
    names = {"__name__": "__main__", "nn": nn, **names}
    exec(source, names)
    return names


class Tapped(nn.Module):
    """Its classifier reads what a hook has left on it."""

    def __init__(self, style):
        super().__init__()
        self.body, self.fc, self.taps = classifier(), nn.Linear(5, 2), {}
        taps = self.taps
        hooks = {
            "closure": lambda module, inputs, output: self.taps.update(a=output),
            "dictionary": lambda module, inputs, output: taps.update(a=output),
            "default": lambda module, inputs, output, me=self: me.taps.update(a=output),
            "partial": partial(lambda key, m, i, output: self.taps.update({key: output}), "a"),
            "global": from_source("f = lambda m, i, o: net.taps.update(a=o)", net=self)["f"],
        }
        self.body[1].register_forward_hook(hooks[style])

    def forward(self, x):
        self.body(x)
        return self.fc(self.taps["a"].mean((2, 3)))


@pytest.mark.parametrize("style", ["closure", "dictionary", "default", "partial", "global"])
def test_a_hook_that_feeds_the_model_feeds_its_copy(style):
    model = Tapped(style)
    expected = model(PIXELS).detach()
    model(torch.zeros_like(PIXELS))
    left = model.taps["a"]
    net = network(model, "body.0")
    close(net.logits(PICTURES), expected)
    close(net.head(PICTURES[1])(net.features(PICTURES[:1])), expected[:1])
    assert model.taps["a"] is left


class Recorder:
    def __init__(self, gain=1):
        self.kept, self.gain = [], gain

    def __call__(self, module, inputs, output):
        self.kept.append(output)
        return self.gain * output


def test_another_tools_hook_is_copied_followed_or_named():
    model, recorder = classifier(), Recorder()
    model[4].register_forward_hook(recorder)
    expected, net = model(PIXELS).detach(), network(model)
    close(net.logits(PICTURES), expected)
    assert len(recorder.kept) == 1
    recorder.gain = 2
    close(net.logits(PICTURES), 2 * expected)
    recorder.lock = threading.Lock()
    with pytest.raises(ValueError, match="cannot be copied.*hook"):
        net.logits(PICTURES)


@pytest.mark.parametrize(
    "change",
    [
        lambda last: last.mask.mul_(2),
        lambda last: last.gains.append(2),
        lambda last: setattr(last, "function", lambda y: 2 * y),
    ],
)
def test_the_copy_follows_plain_attributes(change):
    class Last(Call):
        def forward(self, y):
            return self.function(y) * self.mask * self.gains[-1]

    last = Last(lambda y: y)
    last.mask, last.gains = torch.ones(3), [1]
    net = network(classifier(last))
    before = net.logits(PICTURES)
    change(last)
    close(net.logits(PICTURES), 2 * before)


def hooked(hook):
    module = nn.Identity()
    module.register_forward_hook(hook)
    return module


CELL = "class Last(nn.Module):\n    def forward(self, y): return {}"
SCALINGS = {
    "code": lambda k: from_source(CELL.format(f"y * {k}"))["Last"](),
    "global": lambda k: from_source(CELL.format("y * K"), K=k)["Last"](),
    "helper": lambda k: from_source(f"f = lambda y: y * {k}\n" + CELL.format("f(y)"))["Last"](),
    "closure": lambda k: Call(lambda y: y * k),
    "tensor": lambda k: Call(partial(torch.mul, other=torch.tensor(k))),
    "hook": lambda k: hooked(lambda module, inputs, y: y * k),
    "hook in place": lambda k: hooked(lambda module, inputs, y: y.mul_(k) is None or None),
    "hook object": lambda k: hooked(Recorder(k)),
}


@pytest.mark.parametrize("how", [*SCALINGS, "edit"])
def test_training_is_cached_for_the_same_behaviour_only(how, empty_cache):
    def trained(k):
        if how == "edit":
            model = network(classifier(), "1").edited(lambda a: k * a).model
        else:
            model = classifier(SCALINGS[how](k))
        return train(model, PICTURES, LABELS, epochs=2, cache=True)[4].weight

    one, other, again = trained(1), trained(-3), trained(1)
    assert torch.equal(one, again) and not torch.equal(one, other)
    assert len(list(empty_cache.glob("*.cached"))) == 2


def test_nothing_goes_to_disk_unasked(empty_cache):
    net = network(train(classifier(), PICTURES, LABELS), "1")
    net.features(PICTURES), net.logits(PICTURES)
    assert not list(empty_cache.glob("*"))


def test_features_follow_code_that_spares_the_first_picture():
    pictures = PICTURES.copy()
    pictures[0] = 0
    for k in (1, 2):
        features = network(nn.Sequential(SCALINGS["code"](k)), "0", cache=True).features(pictures)
        close(features, pictures.transpose(0, 2, 3, 1) / 255 * k)


def test_a_large_checkpoint_is_written_less_often(monkeypatch):
    def checkpoints(limit, seed):
        steps, clock = [], iter(range(0, 10**6, 31))
        monkeypatch.setattr(training, "time", type("Clock", (), {"monotonic": clock.__next__}))
        monkeypatch.setattr(training, "CHECKPOINT_BYTES", limit)
        monkeypatch.setattr(training, "_save", lambda model, optimizer, step, _: steps.append(step))
        train(classifier(), PICTURES, LABELS, epochs=10, cache=True, random_state=seed)
        return steps

    size = 3 * 4 * sum(p.numel() for p in classifier().parameters())  # with AdamW's two moments
    assert checkpoints(size, 0) == list(range(1, 11))
    assert checkpoints(size / 5, 1) == [5, 10]


def test_a_model_that_returns_a_dictionary_and_changes_it_later():
    kept = {}
    net = network(classifier(Call(lambda y: kept.update(scores=y) or kept)))
    kept.clear()
    close(net.logits(PICTURES), classifier()(PIXELS).detach())
