"""Where a class's object lies, by a detector that owes nothing to the concepts."""

from functools import cache

import numpy as np
import torch

from benchmarks.shared.resume import part

DETECTOR, SIZE = "facebook/detr-resnet-50", 320
# From ImageNet's class to COCO's. The dingo, 273, stands apart from the other breeds.
DETECTED = {**dict.fromkeys([*range(151, 269), 273], "dog"), 569: "truck", 734: "truck"}


@cache
def detector():
    from transformers import DetrForObjectDetection

    return DetrForObjectDetection.from_pretrained(DETECTOR).eval()


def detect(images, label):
    """(N, S, S) bool: the likeliest box with this label, and all that are likelier than not."""
    model, size = detector(), images.shape[-1]
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    pixels = torch.nn.functional.interpolate(torch.tensor(images) / 255, SIZE, mode="bilinear")
    with torch.no_grad():
        found = model((pixels - mean) / std)
    chance = found.logits.softmax(-1)[..., model.config.label2id[label]]
    kept = (chance > 0.5) | (chance == chance.amax(dim=1, keepdim=True))
    x, y, width, height = found.pred_boxes[..., None].unbind(dim=2)
    places = (torch.arange(size) + 0.5) / size
    rows, columns = (places - y).abs() < height / 2, (places - x).abs() < width / 2
    return ((rows & kept[..., None]).float().mT @ columns.float() > 0).numpy()


def boxes(images, target):
    """The pixels in the object's boxes, or None unless the class is a dog or a truck."""
    if target not in DETECTED:
        return None

    def compute():
        chunks = np.array_split(images, -(-len(images) // 4))
        return {"boxes": np.concatenate([detect(own, DETECTED[target]) for own in chunks])}

    return part("boxes", (images, target), compute, script=__name__)["boxes"]


def lean(masks, boxes):
    """The share of each concept's pixels that lie in the boxes, less that of all pixels: (K,)."""
    inside = (masks & boxes[..., None]).sum(axis=(0, 1, 2))
    return inside / masks.sum(axis=(0, 1, 2)).clip(1) - boxes.mean()
