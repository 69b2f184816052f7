"""A network that predicts many binary attributes at once, as for CelebA's faces."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from ..._core.devices import Device
from ..._core.validation import RandomState, check_choice, draw_seed, to_numpy
from ...data import as_images
from ..models import load_model
from ..modules import seeded
from ..network import Network
from .training import train


def attribute_network(
    images: object,
    attributes: Mapping[str, object],
    model: str = "resnet18",
    layer: str = "layer3",
    *,
    pretrained: bool = True,
    epochs: int = 1,
    batch_size: int = 32,
    learning_rate: float = 3e-3,
    device: Device = None,
    cache: bool = False,
    random_state: RandomState = 0,
) -> Network:
    """Train one logit for each attribute by binary cross-entropy, and cut the model at `layer`.

    The defaults fine-tune a pretrained ResNet18 from `layer` onwards. The model of Vielhaben et
    al. (2022, section 4) is `model="resnet50", pretrained=False` on all of CelebA; they state no
    schedule. With `cache`, the result is kept and an interrupted call resumes: see `train`.

    Parameters
    ----------
    images : uint8 (N, 3, S, S)
        The network keeps this size S.
    attributes : dict of (N,) bool arrays
        Their names become the network's `class_names`, in this order.
    model : str
        A convolutional timm model.
    layer : str
        Where to cut. With `pretrained`, the stages before this one keep their parameters.
    """
    if not isinstance(attributes, Mapping) or not attributes:
        raise TypeError("attributes must be a dictionary with an (N,) array for each name.")
    pictures, seed = as_images(images), draw_seed(random_state)
    columns = [to_numpy(values) for values in attributes.values()]
    for name, column in zip(attributes, columns, strict=True):
        if column.shape != (len(pictures),) or not np.isin(column, (0, 1)).all():
            raise ValueError(
                f"attributes[{name!r}] must be {len(pictures)} booleans, one a picture."
            )
    targets = np.stack(columns, axis=1)

    module: Any = load_model(model, pretrained, seed)
    stages = dict(module.named_children())
    first = check_choice(layer.split(".")[0], "layer", stages)
    with seeded(seed):
        module.reset_classifier(len(attributes))
    # Starting from each attribute's log-odds spares the first steps learning how rare it is.
    positives = targets.sum(axis=0, dtype=float)
    log_odds = np.log((positives + 1) / (len(targets) - positives + 1))
    module.get_classifier().bias.data = torch.tensor(log_odds, dtype=torch.float32)
    module.class_names = list(attributes)
    for name in list(stages)[: list(stages).index(first)] if pretrained else []:
        stages[name].requires_grad_(False)

    from timm.data import resolve_model_data_config

    stated = resolve_model_data_config(module)
    train(
        module,
        pictures,
        targets,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        mean=stated["mean"],
        std=stated["std"],
        device=device,
        cache=cache,
        random_state=seed,
    )
    return Network(module, layer, device=device)
