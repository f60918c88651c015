from pathlib import Path

from cyclopts import App
from pydantic import NonNegativeInt

app = App()


@app.default
def evaluate(
    *,
    data: Path,
    model: Path | None = None,
    out: Path | None = None,
    categories: tuple[str, ...] = (),
    worst: NonNegativeInt = 8,
) -> None:
    """Score a model on labelled photos.

    Args:
        data: A labelled data folder, as for `train`.
        model: An ONNX file; by default the shipped model.
        out: A new folder for scores.json and pictures of the worst photos.
        categories: The labels that are coins.
        worst: How many of the worst photos to draw.
    """
    from segmentation import Segmenter
    from segmentation.datasets.formats import read_dataset
    from segmentation.evaluation import report
    from segmentation.evaluation.photos import score_photos, summarise
    from segmentation.files import require_empty

    if out:
        require_empty(out)
    segmenter = Segmenter(model)
    (scores,) = score_photos([segmenter], read_dataset(data, categories))
    print(report.table({segmenter.network.info.name: summarise(scores)}))
    if out:
        report.write(out, segmenter, scores, worst)
        print(f"See {out}.")
