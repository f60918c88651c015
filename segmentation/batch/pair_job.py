"""`coinseg pair`: the same job as `segment` over both sides, and then their pictures."""

import os
from collections.abc import Sequence
from pathlib import Path

from natsort import natsorted

from segmentation.batch import catalogue, summaries
from segmentation.batch.inputs import Inputs, find_inputs, printable
from segmentation.batch.job import EXCLUDE_ONE, Outcome, Request, Run, begin
from segmentation.batch.pair_task import TWO_SCANS, Plan
from segmentation.batch.pairs import UNPAIRED
from segmentation.batch.partners import Partners, match_files
from segmentation.batch.recipes import make_recipe
from segmentation.errors import OptionError
from segmentation.options import Layout, Options

NO_PARTNER = "No file, or more than one, has the name of its other side."


def pair_photos(
    paths: Sequence[Path],
    request: Request,
    layout: Layout = "auto",
    reverse_page: int | None = None,
) -> Outcome:
    if missing := [path for path in paths if not path.exists()]:
        raise OptionError(f"There is no {missing[0]}.")
    inputs = find_inputs(paths, request.out)
    partners, lone = _partners(inputs, request.out)
    if request.options.exclude and len(partners) > 1:
        raise OptionError(EXCLUDE_ONE)
    for file in lone:
        del inputs.stamps[file]
    with begin(inputs, request, [summaries.PAIRS]) as run:
        results, engine = run.results, run.crew.job.engine
        names = {photo.source: photo.name for photo in results.photos.values() if photo.is_given}
        options = request.options.model_dump(exclude_defaults=True)
        plans = [
            Plan(names[front], names[back], stem, layout, options, reverse_page)
            for front, back, stem in partners
            if front in names and back in names
        ]
        run.pairs.ask(plans)
        if run.rows is not None:
            _name(run, partners)
        ours = {str(results.out / f) for pair in run.pairs.by_stem.values() for f in pair.files}
        run.state["unpaired"] = []
        for file in natsorted(set(lone) - ours):
            name = printable(os.path.relpath(file, inputs.root))
            side = ("obverse_file", "reverse_file")[lone[file]]
            run.state["unpaired"].append({side: name, "problem": NO_PARTNER})
            results.notes.problem(UNPAIRED, f"{name}: {NO_PARTNER}")

        # The scale is the obverse's. One file that holds both sides is done page by page.
        obverse, reverse, both = (
            make_recipe(engine, own, request.outputs)
            for own in (request.options, Options(page=reverse_page), Options())
        )
        recipes = {plan.obverse: obverse for plan in plans} | {
            plan.reverse: both if plan.reverse == plan.obverse else reverse for plan in plans
        }
        settings = sorted({recipe.settings for recipe in (obverse, reverse, *recipes.values())})
        return run.finish(settings, lambda photo: recipes.get(photo.name, obverse))


def _partners(inputs: Inputs, out: Path) -> tuple[list[Partners], dict[str, int]]:
    folders = list(dict.fromkeys(filter(os.path.isdir, inputs.given)))
    if not folders and len(inputs.given) == 2:
        partners: list[Partners] = [Partners(inputs.given[0], inputs.given[1], TWO_SCANS)]
        lone: dict[str, int] = {}
    elif all(map(os.path.isdir, inputs.given)):
        partners, lone = match_files(inputs.stamps, folders)
    else:
        raise OptionError("Give two scans, two folders, or one folder with both sides.")
    real = out.resolve()
    if inside := [p.obverse for p in partners if any(Path(f).is_relative_to(real) for f in p[:2])]:
        raise OptionError(
            f"The pictures would lie among photos such as {inside[0]}. Choose another --out."
        )
    return partners, lone


def _name(run: Run, partners: list[Partners]) -> None:
    """A row may give either side's file, or the stem that they share."""
    assert run.rows is not None
    pairs, photos = run.pairs.by_stem, run.results.photos
    stems = {partner.obverse: partner.stem for partner in partners}
    paths = {}
    for stem, pair in pairs.items():
        if pair.is_asked:
            front, back = (photos[name].source for name in pair.plan[:2])
            shared = os.path.join(os.path.dirname(front), os.path.basename(stems[front]) + ".*")
            paths[stem] = [printable(path) for path in (front, back, shared)]
    taken = [file for pair in pairs.values() if not pair.is_asked for file in pair.files]
    shares = catalogue.share_out(run.rows, paths, taken, run.results.notes)
    for stem in paths:
        pairs[stem] = pairs[stem]._replace(
            plan=pairs[stem].plan._replace(catalogue=shares.get(stem, []))
        )
