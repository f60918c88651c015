"""One run of the edge network, from drawn close-ups to RUN/edges.onnx."""

from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from segmentation.datasets.sampling.rims import close_ups, stream
from segmentation.datasets.synthetic.flans import Mint
from segmentation.datasets.synthetic.materials import Materials
from segmentation.network_settings import EdgeSettings
from segmentation.training.edge_export import export_edges
from segmentation.training.edge_network import EdgeLoss, build_edge_network
from segmentation.training.teaching import open_run, teach


def train_edges(settings: EdgeSettings, folder: Path) -> dict[str, float]:
    """Returns its scores on held-back materials."""
    run = open_run(settings, folder)
    model = teach(build_edge_network, EdgeLoss(), partial(stream, settings), settings, run)
    rng = np.random.default_rng(settings.seed)
    materials = Materials(rng, settings.materials, drawn=1, held_back=True)
    unseen = close_ups(rng, Mint(rng, settings.materials, held_back=True), materials)
    return export_edges(
        model, list(islice(unseen, settings.held_back_coins)), rng, folder / "edges.onnx"
    )
