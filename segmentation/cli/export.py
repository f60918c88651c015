from pathlib import Path

from cyclopts import App

app = App()


@app.default
def export(
    checkpoint: Path,
    /,
    *,
    out: Path,
    name: str | None = None,
    int8_from: Path | None = None,
    weights: Path | None = None,
) -> None:
    """Turn a checkpoint into an ONNX model, checked against Keras.

    Its scorer is fitted as its run would fit it, or on drawn photos if it lies in no run.

    Args:
        checkpoint: A run's .keras file.
        out: The .onnx file to write.
        name: The model's name; by default the run folder's.
        int8_from: A labelled data folder to calibrate on; also writes OUT as .int8.onnx, for CPUs.
        weights: Also write a .keras file without the optimiser, to fine-tune from.
    """
    from segmentation.training import checkpoints, fit, quantise

    checkpoints.export_checkpoint(checkpoint, out, fit.trials_for(checkpoint), name)
    print(f"Wrote {out}.")
    if weights:
        checkpoints.load_checkpoint(checkpoint).save(weights)
    if int8_from:
        small = out.with_suffix(".int8.onnx")
        agreement = quantise.quantise(out, small, int8_from)
        print(f"Wrote {small}, which agrees on {agreement:.2%} of pixels.")
