"""Whatever happens to a project, no byte of its user's is lost, and its tables are right."""

import itertools
import json
import os
import shutil
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest import mock

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tests.folders import contents, edited, exported, job, put, scan, table

PICKS = st.integers(0, 50)
SETTINGS = st.fixed_dictionaries(
    {
        "outputs": st.sampled_from(["crops,coco", "mask", "crops,json"]),
        "margin": st.sampled_from([4, 9]),
        "dpi": st.sampled_from([None, 100]),
    }
)


class Killed(BaseException):
    pass


class Project(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.numbers = tempfile.TemporaryDirectory(), itertools.count(1)
        self.root = Path(self.folder.name, "0")
        self.mine = set()
        self.struck = {}  # of each scan, the ids of the coins that were taken out

    def teardown(self):
        try:
            self.run({})
        finally:
            self.folder.cleanup()

    def pick(self, pattern, pick):
        paths = sorted(self.root.glob(pattern))
        return paths[pick % len(paths)] if paths else None

    def job(self, **fields):
        with chdir(self.root):
            return job(**fields)

    @initialize()
    def begin(self):
        for name in ("a.tif", "b.tif"):
            self.scan_as(name)
        self.job()

    def scan_as(self, name):
        number = next(self.numbers)
        put(self.root / "in" / name, data=scan(shift=number % 3 * 3) + b"%6d" % number)
        self.struck[name] = set()

    @rule(fields=SETTINGS)
    def run(self, fields):
        assert not self.job(**fields).failures
        with tempfile.TemporaryDirectory() as fresh, chdir(fresh):
            job(self.root / "in", dpi=fields.get("dpi"), outputs="coco")
            export = exported()
            for name, ids in self.struck.items():
                for coin in sorted(ids, reverse=True):
                    export = json.loads(Path(edited(export, name, drop=coin)).read_text())
            Path("fix.json").write_text(json.dumps(export))
            job(self.root / "in", dpi=fields.get("dpi"), outputs="coco", outlines="fix.json")
            for name in ("coins.csv", "photos.csv"):
                assert table(self.root / "out" / name) == table(f"out/{name}")
        for name, ids in self.struck.items():
            cut = (self.root / f"out/{name}.coins").glob("coin-00?.png")
            assert {int(path.stem[-1]) for path in cut} in ({1, 2, 3} - ids, set())

    @rule(fields=SETTINGS, moment=st.integers(0, 25))
    def kill(self, fields, moment):
        renames, replace = itertools.count(), os.replace

        def dying(*paths):
            if next(renames) >= moment:
                raise Killed
            replace(*paths)

        with mock.patch("os.replace", dying), suppress(Killed):
            self.job(**fields)

    @rule(pick=PICKS)
    def edit(self, pick):
        if path := self.pick("out/*.coins/[cm]*", pick):
            self.mine.discard(path.read_bytes())
            path.write_bytes(data := b"retouched %d" % next(self.numbers))
            self.mine.add(data)

    @rule(pick=PICKS)
    def rename_a_cut_out(self, pick):
        if path := self.pick("out/*.coins/coin-*", pick):
            self.mine.add(path.read_bytes())
            path.rename(path.with_stem(f"inventory-{next(self.numbers)}"))

    @rule(pick=PICKS)
    def rename_a_scan(self, pick):
        path, name = self.pick("in/*", pick), f"{next(self.numbers)}.tif"
        path.rename(path.with_name(name))
        self.struck[name] = self.struck.pop(path.name)

    @rule()
    def copy(self):
        self.root = shutil.copytree(self.root, self.root.with_name(str(next(self.numbers))))

    @rule(pick=PICKS)
    def rescan(self, pick):
        self.scan_as(self.pick("in/*", pick).name)

    @rule(pick=PICKS, as_a_tool=st.booleans())
    def correct(self, pick, as_a_tool):
        name = self.pick("in/*", pick).name
        if left := sorted({1, 2, 3} - self.struck[name]):
            self.job()
            with chdir(self.root):
                job(outlines=edited(exported(as_a_tool=as_a_tool), name, drop=pick % len(left) + 1))
            self.struck[name].add(left[pick % len(left)])

    @invariant()
    def nothing_of_the_users_is_lost(self):
        assert self.mine <= set(contents(self.root / "out").values())


TestProject = Project.TestCase
TestProject.settings = settings(max_examples=6, stateful_step_count=12)
