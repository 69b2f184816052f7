"""Only a layer whose cells are places of the picture is offered as a grid."""

import pytest
import timm
import torch
import torch.nn.functional as F
import torchvision
from networks.toys import PICTURES, Call, classifier, network
from torch import nn

import ssccd_utils as su

pytestmark = pytest.mark.usefixtures("empty_cache")


def shuffled(count):
    return torch.randperm(count, generator=torch.Generator().manual_seed(1))


CELLS = torch.arange(64).view(8, 8)
QUARTERS = CELLS.view(2, 4, 2, 4)
ORDERS = {
    "mirrored": CELLS.flip(1),
    "upside down": CELLS.flip(0),
    "transposed": CELLS.T,
    "turned": CELLS.rot90(),
    "rolled": CELLS.roll(1, 1),
    "off by one token": CELLS.roll(1),
    "snake": torch.where(torch.arange(8)[:, None] % 2 == 1, CELLS.flip(1), CELLS),
    "by windows": QUARTERS.transpose(1, 2),
    "turned within windows": QUARTERS.flip(1, 3),
    "permuted": shuffled(64),
}


def tokens(*after):
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 12, 2, 2), Call(lambda x: x.flatten(2).mT), *after)


@pytest.mark.parametrize("order", ORDERS)
def test_cells_in_another_order_are_refused_there_and_further_on(order):
    model = tokens(
        Call(lambda x: x[:, ORDERS[order].flatten()]),
        nn.TransformerEncoderLayer(12, 2, 16, batch_first=True),
        Call(lambda x: x.mT.unflatten(2, (8, 8))),
        nn.Conv2d(12, 5, 1),
    )
    net = network(model)
    assert list(net.layers(inner=True)) == ["0", "1"]
    with pytest.raises(ValueError, match=r"another order.*Choose from '0' \(8x8x12\), '1' [^,]*$"):
        net.at("3")


@pytest.mark.parametrize("side", [2, 3, 4])
@pytest.mark.parametrize("change", [lambda x: x.flip(3), lambda x: x.mT])
def test_small_grids_are_checked_too(side, change):
    model = nn.Sequential(nn.Conv2d(3, 6, 4, 4), Call(change))
    assert list(network(model, size=4 * side).layers()) == ["0"]


@pytest.mark.parametrize(
    "step, cause",
    [
        (lambda x: x[:, torch.randperm(64)], "different features twice"),
        (lambda x: F.dropout(x, 0.02), "different features twice"),
        (lambda x: x - x.mean(0), "rest of the batch"),
        (lambda x: x.mean(1, keepdim=True).expand_as(x), "all its cells alike"),
        (lambda x: torch.arange(768.0).view(64, 12).expand_as(x), "does not change"),
        (lambda x: torch.linspace(0, 9e3, 4096).sin().view(64, 64) @ x, "no places at all"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_generator_alone(step, cause):
    model = tokens(Call(step))
    state = torch.get_rng_state()
    with pytest.raises(ValueError, match=cause):
        network(model, "2")
    assert torch.equal(torch.get_rng_state(), state)


def test_a_position_embedding_is_no_map_of_the_picture():
    places = Call(lambda x: CELLS.float().expand(len(x), 5, 8, 8))
    with pytest.raises(ValueError, match="does not change with the picture"):
        network(nn.Sequential(classifier()[0], places), "1")


def test_a_dense_layer_reshaped_to_a_map_is_none():
    dense = [nn.Flatten(), nn.Linear(320, 96), nn.Unflatten(1, (6, 4, 4)), nn.Conv2d(6, 6, 1)]
    assert list(network(nn.Sequential(classifier()[0], *dense)).layers()) == ["0"]


def test_attention_heads_are_no_grids_and_the_last_block_is_no_default():
    model = timm.models.VisionTransformer(16, 4, embed_dim=8, depth=3, num_heads=2, reg_tokens=3)
    net = network(model)
    assert {shape[:2] for shape in net.layers(inner=True).values()} == {(4, 4)}
    assert "blocks.2.attn" in net.layers(inner=True)
    assert net.default_layer() == "blocks.1"
    model.reset_classifier(2, "avg")
    assert net.default_layer() == "norm"


def test_a_masked_autoencoder_is_a_grid_only_before_it_shuffles():
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "intermediate_size": 8, "image_size": 16, "patch_size": 2}
    config = transformers.ViTMAEConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
    layers = network(transformers.ViTMAEModel(config)).layers(inner=True)
    assert layers and all("patch_embeddings" in name for name in layers)


def test_object_queries_are_no_grid():
    class Detector(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder, self.queries = tokens(), nn.Parameter(torch.randn(25, 12))
            self.decoder = nn.TransformerDecoderLayer(12, 2, 16, batch_first=True)

        def forward(self, x):
            return self.decoder(self.queries.expand(len(x), -1, -1), self.encoder(x))

    layers = network(Detector()).layers(inner=True)
    assert set(layers) == {"encoder", "encoder.0", "encoder.1"}


@pytest.mark.parametrize(
    "build, size, last, default",
    [
        (torchvision.models.resnet18, 64, "layer4", "layer1"),
        (torchvision.models.mobilenet_v3_small, 128, "features.12", "features.3"),
        (lambda: timm.create_model("test_convnext"), 112, "stages.3", "stages.1"),
        (
            lambda: timm.models.SwinTransformer(56, 2, 3, 2, "avg", 6, (2, 2), (1, 2)),
            56,
            "layers.1",
            "norm",
        ),
    ],
)
def test_honest_layers_pass(build, size, last, default):
    torch.manual_seed(0)
    net = su.Network(build(), last, size=size, mean=0.5, std=0.25)
    assert net.features(PICTURES[:1]).shape[1:] == net.layers(inner=True)[last]
    assert net.default_layer() == default


def test_unpadded_and_silent_maps_pass():
    model = nn.Sequential(*(nn.Conv2d(3, 3, 5) for _ in range(3)), Call(lambda x: (x - 99).relu()))
    assert list(network(model).layers()) == ["0", "1", "2", "3"]


def test_only_the_layers_up_to_the_cut_are_run_for_its_check():
    model, batches = classifier(), []
    model[4].register_forward_hook(lambda module, inputs, output: batches.append(len(output)))
    network(model, "0")
    assert batches == [2]


def test_the_default_is_among_the_listed_layers_of_a_deep_model():
    layers = [nn.Identity() for _ in range(50)]
    layers[25] = nn.AvgPool2d(2)
    net = network(nn.Sequential(*layers))
    assert net.default_layer() == "24" and len(net.layers()) == 50
