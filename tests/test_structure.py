import ast
import subprocess
import sys
from pathlib import Path

import pytest

import segmentation
from segmentation import pretrained
from segmentation.cli import COMMANDS
from tests.helpers import coinseg

ROOT = Path(__file__).parent.parent
# Each part may import the shared ground and the parts before it.
ORDER = [
    "geometry", "imaging", "edges", "finding", "measuring", "given", "placing", "segmenter",
    "outputs", "datasets", "batch", "evaluation", "training", "cli",
]  # fmt: skip
# The public types are made of arrays, pictures and currencies.
RANK_AS = {"options": "measuring", "result": "measuring", "model_info": "geometry"}
FOR_TRAINING = {"tensorflow", "keras", "tf2onnx"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def rank(part):
    return ORDER.index(part) if part in ORDER else -1


def test_imports_run_one_way():
    for path in ROOT.glob("segmentation/**/*.py"):
        part = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for top, *rest in imports(path) if not part.startswith("__") else []:
            assert top not in FOR_TRAINING or part == "training", path
            assert top not in ("service", "fastapi") or path.name in ("serve.py", "review.py"), path
            assert top != "segmentation" or rank(rest[0]) <= rank(RANK_AS.get(part, part)), path


def without_training(script):
    block = (
        "import sys; "
        f"sys.modules.update(dict.fromkeys({[*FOR_TRAINING, 'albumentations', 'cachetools']}))"
    )
    return subprocess.run(
        [sys.executable, "-c", f"{block}\n{script}"], capture_output=True, text=True, check=False
    )


def test_serving_and_segmenting_need_no_training_library():
    done = without_training(
        "import service.app, segmentation.batch.job, segmentation.evaluation.report, "
        "segmentation.datasets.synthetic.folders"
    )
    assert done.returncode == 0, done.stderr


def test_training_without_the_extra_says_what_to_install():
    done = without_training(
        "from segmentation.cli import main; sys.argv[1:] = ['train', '--out', 'x']; main()"
    )
    assert done.returncode == 1 and 'pip install ".[train]"' in done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_loads_nothing_heavy(command):
    said = coinseg(command, "--help", env={"PYTHONPROFILEIMPORTTIME": "1", "PYTHONUTF8": "1"})
    assert "Usage" in said
    assert not {line.split("|")[-1].strip() for line in said.splitlines()} & {
        "cv2",
        "onnxruntime",
        "keras",
    }


def test_the_public_names_are_exactly_those_listed():
    assert {getattr(segmentation, name).__name__ for name in segmentation.__all__} == {
        "Coin", "CoinsegError", "Options", "Result", "Segmenter", "render",
    }  # fmt: skip


def test_the_shipped_files_stay_small():
    assert pretrained.FLOAT_MODEL.stat().st_size < 5e6
    assert sum(path.stat().st_size for path in pretrained.FLOAT_MODEL.parent.iterdir()) < 20e6
