import json
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import cv2
import keras
import numpy as np
import onnx
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from segmentation import Segmenter, pretrained
from segmentation.datasets.formats import read_dataset
from segmentation.datasets.photo import LabelledPhoto, Scene
from segmentation.datasets.sampling.augment import Augmenter
from segmentation.datasets.sampling.crops import Crops
from segmentation.datasets.sampling.targets import make_targets
from segmentation.datasets.split import split_photos
from segmentation.datasets.synthetic.folders import write_scenes
from segmentation.datasets.synthetic.materials import Materials
from segmentation.datasets.synthetic.scenes import draw_scan
from segmentation.datasets.synthetic.trays import draw_tray
from segmentation.edges.roundness import UNFITTED
from segmentation.edges.tracing import EdgeNetwork
from segmentation.errors import CoinsegError, ModelError
from segmentation.finding.check import SIDE, VERDICTS, verdicts
from segmentation.finding.score import CHECK_WEIGHTS, DEFAULT_WEIGHTS
from segmentation.geometry.classes import BORDER
from segmentation.geometry.patches import Patch, join_labels, split_labels
from segmentation.geometry.polygons import circle
from segmentation.network_settings import CheckSettings, EdgeSettings
from segmentation.sessions import open_session
from segmentation.train_settings import TrainSettings
from segmentation.training import checks, quantise
from segmentation.training.checkpoints import load_checkpoint
from segmentation.training.compare import compare
from segmentation.training.distilling import mirrored_answers
from segmentation.training.edges import train_edges
from segmentation.training.export import check_export
from segmentation.training.fit import resume, train
from segmentation.training.imagenet import load_imagenet, start_lean
from segmentation.training.optimiser import Cosine
from segmentation.training.rounding import round_weights
from segmentation.training.run import Run
from segmentation.training.scorer import fit_scorer
from segmentation.training.unet import build_unet, mobile_encoder, standardised
from tests.helpers import COINSEG, Service, coinseg, wait_until

pytestmark = pytest.mark.trains
CPU_FLAGS = "".join(path.read_text() for path in Path("/proc").glob("cpuinfo"))
RELEASED_SMALL_MODEL = Path(__file__).with_name("released") / "0.1.0" / "model.onnx"
TINY = TrainSettings(network="small", crop=64, batch_size=4, epochs=2, steps_per_epoch=3, trials=0)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "scenes"
    write_scenes(folder, 10, 320, seed=3)
    return folder


@pytest.fixture(scope="module")
def tuned(data, tmp_path_factory):
    """Fine-tuned from the shipped model by the CLI, with a TOML file and a user's own code."""
    home = tmp_path_factory.mktemp("tuned")
    shutil.copy(Path(__file__).with_name("own_code.py"), home / "mine.py")
    (home / "run.toml").write_text(
        f'\ufefffrom = "shipped"\r\ndata = "{data}"\r\nepochs = 9\r\nsteps-per-epoch = 2\r\n'
        'batch_size = 4\r\ntrials = 6\r\ntensorboard = true\r\nmetrics = ["mine:confidence"]\r\n',
        "utf-8",
    )
    said = coinseg(
        "train", "--config", "run.toml", "--out", "run", "--epochs", 2, "--alpha", "auto",
        "--loss", "mine:cubed_error", "--loss-params.scale", 2, "--learning-rate", 1e-5,
        "--checkpoint-name", "e{epoch:02d}.keras", cwd=home,
    )  # fmt: skip
    (home / "mine.py").unlink()
    (home / "said.txt").write_text(said)
    return home / "run"


def test_a_run_folder_holds_everything(tuned):
    expected = (
        "settings.toml run.json history.csv curves.png samples.png scores.json best.keras "
        "last.keras model.onnx checkpoints/e02.keras tensorboard"
    )
    assert [name for name in expected.split() if not (tuned / name).exists()] == []
    history = Run(tuned).history()
    assert len(history) == 2
    assert (
        0.5
        < next(v for k, v in history[0].items() if k.startswith("val") and "confidence" in k)
        < 1
    )
    assert json.loads((tuned / "run.json").read_text())["versions"]["keras"].startswith("3.")


def test_a_run_names_its_device_and_ends_with_a_verdict(tuned):
    said = (tuned.parent / "said.txt").read_text()
    assert "Training with tensorflow on " in said and "Too few photos differ to tell" in said


def test_a_fine_tuned_model_has_its_own_scorer(tuned, segmenter):
    scorer = Segmenter(tuned / "model.onnx").network.info.scorer
    assert scorer and scorer not in (DEFAULT_WEIGHTS, segmenter.network.info.scorer)


def test_the_three_shipped_files_are_one_model(tray):
    check_export(load_checkpoint(pretrained.WEIGHTS), pretrained.FLOAT_MODEL)
    exact, small = (Segmenter(path, "cpu").network for path in (pretrained.FLOAT_MODEL, None))
    assert (exact.classes(tray) == small.classes(tray)).mean() > 0.995
    assert (exact.info.scorer, exact.info.name) == (small.info.scorer, small.info.name)


def test_the_lean_encoder_starts_out_much_like_imagenets(tray):
    lean, image = build_unet(), keras.Input((None, None, 3))
    wide = keras.Model(image, mobile_encoder(standardised(image))[-1])
    try:
        load_imagenet(wide)
        start_lean(lean)
    except LocalEntryNotFoundError:
        pytest.skip("huggingface.co cannot be reached")
    encoder = [layer for layer in lean.layers if layer.name.startswith(("conv_stem", "blocks_"))]
    assert [layer.name for layer in encoder if not np.any(layer.log_gain)] == []
    images = cv2.resize(tray, (384, 256), interpolation=cv2.INTER_AREA)[None]
    own, taught = (
        np.asarray(keras.Model(m.input, m.get_layer("blocks_3_0_dw_start").input)(images))[0]
        for m in (lean, wide)
    )
    assert np.corrcoef(*((x - x.mean(axis=(0, 1))).ravel() for x in (own, taught)))[0, 1] > 0.6


@pytest.mark.parametrize("groups", [1, 4])
def test_kernels_are_rounded_so_that_their_outputs_change_little(groups):
    rng = np.random.default_rng(0)
    kernel, bias = rng.normal(size=(8, 4 // groups, 3, 3)).astype("f4"), np.zeros(8, "f4")
    feed = {"x": (5 + rng.normal(size=(1, 4, 40, 40)).cumsum(2).cumsum(3) / 9).astype("f4")}

    def convolution(kernel):
        text = f"""<ir_version: 8, opset_import: ["" : 17]>
        one (float[1, 4, 40, 40] x) => (float[1, 8, 38, 38] y)
        {{ y = Conv <group = {groups}> (x, k, b) }}"""
        model = onnx.parser.parse_model(text)
        model.graph.initializer.extend(map(onnx.numpy_helper.from_array, (kernel, bias), "kb"))
        return model

    step = np.abs(kernel).max(axis=(1, 2, 3), keepdims=True) / 64
    rounded = round_weights(convolution(kernel), [feed])
    exact, nearest, ours = (
        open_session(model.SerializeToString(), 1).run(None, feed)[0]
        for model in (convolution(kernel), convolution(np.rint(kernel / step) * step), rounded)
    )
    steps = onnx.numpy_helper.to_array(rounded.graph.initializer[0]) / step
    assert np.abs(steps - np.rint(steps)).max() < 1e-3
    assert np.abs(ours - exact).mean() < 0.6 * np.abs(nearest - exact).mean()


def test_mining_keeps_what_fools_the_model_and_cuts_it_out():
    rng = np.random.default_rng(0)
    materials, disc = Materials(rng, drawn=5), Patch.from_rings([circle(64, 64, 50)], (128, 128))

    means = []

    def brightest_fool(images):
        means.extend(images.mean(axis=(1, 2, 3)))
        return [join_labels([disc] * int(mean >= sorted(means)[8]), (128, 128)) for mean in means]

    with closing(Crops([], materials, 128, 0.5)) as crops:
        mined = crops.mine(np.random.default_rng(1), 10, brightest_fool)
    assert sorted(rgb.mean() for rgb in materials.mined) == sorted(means)[8:]
    assert len(materials.lures) == 2

    # A worker's crops learn of it through their stream.
    materials = Materials(rng, drawn=5)
    with closing(Crops([], materials, 128, 0.5)) as crops:
        next(batches := crops.batches(rng, 1, 1))
        batches.send([mined])
    assert (len(materials.mined), len(materials.lures)) == (2, 2)


@pytest.mark.parametrize(("side", "half"), [(64, 32), (288, 160)])
def test_every_third_batch_shows_small_views(side, half):
    rng = np.random.default_rng(0)
    with closing(Crops([], Materials(rng, drawn=5), side, 0.5)) as crops:
        three = next(crops.batches(rng, 3, 2))
    assert [(rgb.shape[:3], truth["votes"].shape[1]) for rgb, truth in three] == [
        ((count, n, n), n // 4) for count, n in [(3, side), (6, half), (3, side)]
    ]


def test_votes_point_at_their_coin_however_a_crop_is_turned():
    labels = join_labels([Patch.from_rings([circle(40, 84, 30)], (128, 128))], (128, 128))
    example = (np.zeros((128, 128, 3), np.uint8), *make_targets(labels.astype(int)))
    augment, places = Augmenter(np.random.default_rng(0)), set()
    for _ in range(100):
        _, classes, votes = augment(example)
        middle = np.argwhere(classes).mean(axis=0)[::-1] + 0.5
        cells = votes[..., 3] > 0
        aims = np.argwhere(cells)[:, ::-1] * 4 + 2 + 30 * votes[cells, :2]
        assert np.abs(aims - middle).max() < 0.5
        places.add(tuple(middle.round()))
    assert len(places) == 8


def test_the_edge_network_trains_exports_and_resumes(tmp_path):
    settings = EdgeSettings(
        epochs=2, steps_per_epoch=15, batch_size=8, held_back_coins=30, workers=1
    )
    scores = train_edges(settings, tmp_path)
    first, second = Run(tmp_path).history()
    assert second["loss"] < first["loss"] and scores["int8 loss"] < first["loss"]
    assert EdgeNetwork(model=tmp_path / "edges.onnx").roundness.shape == UNFITTED.shape
    with pytest.raises(CoinsegError, match="other settings"):
        train_edges(settings.model_copy(update={"epochs": 3}), tmp_path)


def test_the_checking_network_trains_and_exports(data, tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "AGREEMENT", 0.5)  # it is barely trained
    settings = CheckSettings(
        data=data, epochs=1, steps_per_epoch=3, batch_size=8, imagenet=False, held_back_scenes=6
    )
    scores = checks.train_checks(settings, tmp_path)
    crops = np.random.default_rng(0).integers(0, 256, (2, SIDE, SIDE, 4), np.uint8)
    assert scores and verdicts(crops, tmp_path / "checks.onnx").shape == (2, len(VERDICTS))


def test_a_model_taught_things_that_are_not_coins_goes_without_the_check(segmenter):
    def weights(relabel):
        rng, scenes = np.random.default_rng(0), []
        for _ in range(8):
            scene = draw_scan(rng, 384, 70)
            scenes.append(Scene(relabel(scene), scene.labels))
        return fit_scorer(segmenter.network, scenes).scorer.keys()

    def as_buttons(scene):
        rgb = scene.rgb.copy()
        for patch in split_labels(scene.labels).values():
            rgb[patch.window][patch.mask] = rgb[patch.window][patch.mask].mean(axis=0)
            middle = np.array([patch.left, patch.top]) + np.array(patch.mask.shape[::-1]) // 2
            for hole in middle + [(-5, -5), (5, -5), (-5, 5), (5, 5)]:
                cv2.circle(rgb, hole.tolist(), 3, (20, 20, 20), -1, cv2.LINE_AA)
        return rgb

    assert weights(lambda scene: scene.rgb) - weights(as_buttons) == CHECK_WEIGHTS.keys()


def test_a_ctrl_c_that_a_destructor_swallows_still_stops_training():
    script = """
import time
from segmentation.training.process import prepare_to_train
class Swallower:
    def __del__(self): raise KeyboardInterrupt
prepare_to_train()
Swallower()
for _ in range(600): time.sleep(0.1)
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        check=False,
        preexec_fn=hear_ctrl_c,
    )
    assert done.returncode == -signal.SIGINT


def test_the_result_can_keep_a_share_of_its_start(tmp_path):
    start = train(TINY.changed(epochs=1), tmp_path / "first").with_name("last.keras")
    run = train(TINY.changed(epochs=1, start=str(start), keep_start=0.25), tmp_path / "run").parent
    start = start.rename(tmp_path / "moved.keras")
    resume(run)  # which averages again
    before, after, averaged = (
        load_checkpoint(path) for path in (start, run / "best.keras", run / "averaged.keras")
    )
    old, new, mixed = (model.get_weights()[0] for model in (before, after, averaged))
    assert (old != new).any() and mixed == pytest.approx(0.25 * old + 0.75 * new, abs=1e-6)
    check_export(averaged, run / "model.onnx")


def test_a_teachers_eight_views_all_point_at_the_coin():
    photo = draw_tray((128, 128), [(44, 80, 60)], 1, (40, 70, 120))
    answers = mirrored_answers(load_checkpoint(pretrained.WEIGHTS), np.stack([photo] * 8))
    logits, votes = np.asarray(answers["logits"]), np.asarray(answers["votes"])
    assert len({each.tobytes() for each in logits}) == 8
    for classes, own in zip(logits.argmax(axis=3), votes, strict=True):
        assert np.argwhere(classes).mean(axis=0) == pytest.approx((80, 44), abs=2)
        assert (30, 86) + 60 * own[21, 7, :2] == pytest.approx((44, 80), abs=4)


def test_a_pupil_heeds_its_teacher_and_is_exported_without_it(tray, tmp_path):
    teacher = build_unet("small")
    cells = next(
        layer for layer in teacher.layers if getattr(layer, "filters", 0) == 48 and not layer.relu
    )
    cells.bias.assign(np.tile([0, 0, 50.0], 16))  # it sees nothing but border
    teacher.save(path := tmp_path / "teacher.keras")
    settings = TINY.changed(teacher=path, epochs=1, steps_per_epoch=150, learning_rate=0.02)
    run = train(settings, tmp_path / "run").parent
    path.unlink()
    assert (Segmenter(resume(run)).network.classes(tray[:256, :256]) == BORDER).mean() > 0.9


def test_a_fine_tuned_model_can_be_served(tuned, tray_png, tmp_path):
    with Service(tmp_path, "--workers", 1, "--model", tuned / "model.onnx") as service:
        assert service.post("/v1/coins", content=tray_png).json()["count"] == 6
        assert service.get("/v1/model").json()["name"] == "run"


def test_a_checkpoint_exports_in_a_new_process_without_the_users_code(tuned, tray, tmp_path):
    coinseg("export", tuned / "best.keras", "--out", tmp_path / "again.onnx")
    again, first = (
        Segmenter(path).segment(tray) for path in (tmp_path / "again.onnx", tuned / "model.onnx")
    )
    assert (again.mask == first.mask).all()


@pytest.mark.parametrize("source", [pretrained.FLOAT_MODEL, RELEASED_SMALL_MODEL])
def test_an_int8_copy_follows_its_source_at_any_size(source, data, tray, tmp_path, monkeypatch):
    monkeypatch.setattr(quantise, "AGREEMENT", 0.9)  # the small model is barely trained
    quantise.quantise(source, tmp_path / "int8.onnx", data)
    exact, small = (Segmenter(path, "cpu").network for path in (source, tmp_path / "int8.onnx"))
    assert (small.info.precision, small.info.format_version) == ("int8", 2)
    for rgb in (tray[:256, :320], tray[30:187, 41:116], tray[:200, :200][::-1, ::-1]):
        for wanted, given in zip(exact(rgb), small(rgb), strict=True):
            assert given.shape == wanted.shape
            assert np.abs(given - wanted).mean() < 0.12 * max(
                wanted.std(), 0.1
            )  # votes have a fixed step


def test_an_int8_copy_that_strays_is_not_written(data, tmp_path, monkeypatch):
    monkeypatch.setattr(quantise, "AGREEMENT", 1.0)
    with pytest.raises(ModelError, match="Keep to the float model"):
        quantise.quantise(pretrained.FLOAT_MODEL, tmp_path / "int8.onnx", data)
    assert not list(tmp_path.iterdir())


def test_an_export_that_differs_from_keras_fails(tuned):
    with pytest.raises(ModelError, match="differs from Keras"):
        check_export(build_unet("small"), tuned / "model.onnx")


def test_a_run_is_never_overwritten_or_resumed_with_other_settings(tuned):
    with pytest.raises(CoinsegError, match="not empty"):
        train(TINY, tuned)
    with pytest.raises(CoinsegError, match="epochs = 2"):
        resume(tuned, TrainSettings(epochs=5))


def test_evaluate_writes_a_table_json_and_the_worst_photos(tuned, data, tmp_path):
    said = coinseg(
        "evaluate", "--data", data, "--model", tuned / "model.onnx", "--out", tmp_path, "--worst", 2
    )
    scores = json.loads((tmp_path / "scores.json").read_text())["scores"]
    assert "edge_error" in said and scores["photos"] == 10 and scores["f1_50"] > 0.7
    assert len(list(tmp_path.glob("worst-*.jpg"))) == 2


@pytest.mark.skipif("avx512_bf16" not in CPU_FLAGS, reason="this processor has no bfloat16")
def test_bfloat16_trains_like_float32_and_exports(tmp_path):
    def losses(name, **changes):
        folder = train(TINY.changed(**changes), tmp_path / name).parent
        return [row["loss"] for row in Run(folder).history()]

    coarse, exact = losses("coarse", bfloat16=True), losses("exact")
    assert coarse != exact and coarse == pytest.approx(exact, rel=0.05)


@pytest.mark.parametrize("network", ["mobile", "small"])
def test_the_unet_takes_any_size(network):
    output = build_unet(network)(np.zeros((1, 37, 101, 3), np.float32))
    assert tuple(output["logits"].shape) == (1, 37, 101, 3)


def test_the_split_is_by_photo_and_by_seed(data):
    def held_out(seed):
        return {photo.path for photo in split_photos(read_dataset(data, []), TINY.val_share, seed)}

    assert len(held_out(0)) == 2 and held_out(0) == held_out(0) != held_out(1)


@pytest.mark.parametrize("seed", range(5))
def test_the_split_keeps_each_source_on_one_side(seed):
    photos = [
        LabelledPhoto(Path(str(n)), None, source)
        for n, source in enumerate("a" * 20 + "bbbcccddeeff")
    ]
    held = split_photos(photos, TINY.val_share, seed)
    assert held and not {p.source for p in held} & {p.source for p in photos if p not in held}


def hear_ctrl_c():
    """A shell's background jobs, and so their children, start with it ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_a_killed_run_goes_on_with_its_optimiser_and_schedule(tmp_path):
    run = Run(tmp_path / "run")
    flags = [
        "--network",
        "small",
        "--crop",
        "64",
        "--batch-size",
        "4",
        "--epochs",
        "12",
        "--steps-per-epoch",
        "5",
        "--trials",
        "0",
    ]
    for stop, more, epochs in ((signal.SIGKILL, flags, 2), (signal.SIGINT, ["--resume"], 5)):
        process = subprocess.Popen(
            [*COINSEG, "train", "--out", run.folder, *more],
            preexec_fn=hear_ctrl_c,  # noqa: PLW1509
        )
        wait_until(lambda n=epochs: len(run.history()) >= n, 180)
        process.send_signal(stop)
        assert process.wait(60) != 0
    kept = run.history()[:4]
    resume(run.folder)
    history = run.history()
    assert (history[:4], [row["epoch"] for row in history]) == (kept, list(range(12)))
    rates = [row["learning_rate"] for row in history]
    assert rates == sorted(rates, reverse=True)
    assert int(load_checkpoint(run / "last.keras", with_optimiser=True).optimizer.iterations) == 60
    best = load_checkpoint(run / "best.keras", with_optimiser=True).optimizer.iterations
    assert int(best) == 5 * (1 + np.argmax([row["val_coin_f1"] for row in history]))


@pytest.mark.parametrize(("steps", "warm_up"), [(10, 0), (600, 40), (9000, 200)])
def test_the_cosine_schedule_rises_to_its_peak_and_then_falls_as_kerass_does(steps, warm_up):
    rates = np.asarray(Cosine(0.002, steps)(np.arange(steps + 5)))
    falling = keras.optimizers.schedules.CosineDecay(0.002, steps - warm_up, alpha=0.01)
    assert rates[: warm_up + 1] == pytest.approx(np.linspace(0, 0.002, warm_up + 2)[1:], rel=1e-5)
    assert rates[warm_up:] == pytest.approx(falling(np.arange(steps - warm_up + 5)), rel=1e-4)


@pytest.mark.parametrize(
    ("schedule", "rates"), [("exponential", [1, 1, 0.5, 0.25]), ("plateau", [1, 1, 0.5, 0.25])]
)
def test_schedules_and_early_stopping(tmp_path, schedule, rates):
    settings = TINY.changed(
        schedule=schedule, hold_epochs=2, decay=0.5, plateau_patience=1, learning_rate=0.001,
        epochs=9, patience=3, min_delta=10,
    )  # fmt: skip
    train(settings, tmp_path)
    assert [row["learning_rate"] * 1000 for row in Run(tmp_path).history()] == pytest.approx(rates)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"loss": "tests.own_code:not_a_number"}, "NaN"), ({"monitor": "val_iou"}, "Cannot monitor")],
)
def test_a_run_that_cannot_work_stops_with_its_cause(tmp_path, changes, cause):
    with pytest.raises(CoinsegError, match=cause):
        train(TINY.changed(**changes), tmp_path)
    assert not list(tmp_path.glob("*.keras"))


def test_compare_tabulates_mean_and_spread(data, tmp_path):
    table = compare(
        TINY.changed(data=data, epochs=1, mine=5),
        ["ce", "huber,delta=0.2,seeds=1"],
        2,
        tmp_path,
        None,
    )
    plain, huber = table.splitlines()[2:]
    assert ("±" in plain, "±" in huber, (tmp_path / "curves.png").exists()) == (True, False, True)
    assert Segmenter(tmp_path / "ce/seed-1/model.onnx").network.info.alpha == 1


def test_a_machine_with_only_jax_trains_with_workers_and_another_exports(data, tmp_path):
    script = f"""
import sys; sys.modules["tensorflow"] = None
from segmentation.cli import main
sys.argv[1:] = "train --network small --crop 64 --epochs 9 --steps-per-epoch 5 --trials 0".split()
sys.argv += ["--workers", "2", "--mine", "5", "--data", {str(data)!r}, "--out", {str(tmp_path)!r}]
main()
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        env={"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"},
        capture_output=True,
        check=False,
        text=True,
    )
    assert "Training with jax" in done.stdout and "needs tensorflow" in done.stderr, done.stderr
    first, *_, last = Run(tmp_path).history()
    assert last["val_loss"] < first["val_loss"]
    check_export(load_checkpoint(tmp_path / "best.keras"), resume(tmp_path, score=False))


def test_jax_alone_trains_and_its_products_are_convolutions():
    script = """
import sys; sys.modules["tensorflow"] = None
import keras, numpy as np
from segmentation.training import losses, metrics, unet
keras.utils.set_random_seed(0)
model = unet.build_unet("small")
model.compile(keras.optimizers.Muon(0.002, ns_steps=3), {"logits": losses.WeightedCrossEntropy(),
    "votes": losses.VoteLoss()}, loss_weights={"logits": 1, "votes": 0.01},
    metrics={"logits": [metrics.PixelScores()]})
x = np.full((2, 32, 32, 3), 200, np.uint8)
y = {"logits": np.ones((2, 32, 32), np.uint8), "votes": np.ones((2, 8, 8, 4), np.float32)}
history = model.fit(x, y, epochs=60, verbose=0).history
assert keras.backend.backend() == "jax"
assert history["logits_loss"][-1] < history["logits_loss"][0] / 2

x = np.random.default_rng(0).normal(size=(2, 9, 12, 4)).astype("f4")
for filters, size, stride in [(5, 3, 2), (5, (2, 3), (2, 1)), (None, 5, 2)]:
    ours = (layer := unet.Conv(filters, size, stride, relu=False))(x)
    kernel = layer.folded()[0].astype("f4")
    theirs = keras.ops.conv(x, kernel, layer.stride, "same")  # in groups, if depthwise
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        env={"KERAS_BACKEND": "jax", "JAX_PLATFORMS": "cpu"},
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr.decode()
