"""The reference intervals of `avdd assess`, and the validity figures of docs/measures.md.

Usage: python benchmarks/clinical_validity.py BENCHMARK CORPORA_DIRECTORY [OPTIONS]

    fit        Rebuild the built-in reference intervals.
    flags      The share of speakers with flags, with intervals fitted on other speakers.
    bandwidth  The flags of recordings at their own sample rate, against their 16 kHz copies.
    changes    Outcomes for an unchanged voice, and for sessions rated 30 or more apart.
    error      The minimal detectable changes.

CORPORA_DIRECTORY holds pvqd, svd, their -native copies, coswara and rooms. The severity model was
trained on PVQD, so give its held-out estimates as --ratings: the regression_predictions.parquet of
`snakemake regression --configfile docs/severity.yaml`.
"""

import argparse
import itertools
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
from clinical_cases import (
    RequestFactory,
    assess_cases,
    change_gain_and_pauses,
    list_requests,
    read_recordings,
    read_sessions,
    simulate_room,
)
from timing import print_row

from avdd.clinic.assessment.changes import compare_visits
from avdd.clinic.assessment.definitions import MEASURE_DEFINITIONS, ReferenceInterval
from avdd.clinic.assessment.references import (
    FLAGGED_MEASURES,
    INTERVALS_PATH,
    check_references,
    find_flags,
    fit_intervals,
)
from avdd.clinic.assessment.results import MIN_ADULT_AGE, RecordingRequest, Visit

# A visit, and intervals that were fitted on other speakers.
type ScoredVisit = tuple[Visit, Sequence[ReferenceInterval]]

_FOLD_COUNT = 5
_MAX_RETEST_DAYS = 60
# The 95th percentile of a centered normal distribution's magnitude, in units of its median.
_MEDIAN_TO_95_PERCENT = 1.96 / 0.6745


@dataclass
class Benchmarks:
    """Each public method is a benchmark. `size` limits its seeded samples."""

    corpora: Path
    cache: Path
    size: int | None
    ratings: Path | None

    def run_fit(self) -> None:
        intervals = merge_intervals([fit_intervals(visits) for visits in self._controls.values()])
        lines = ",\n".join(f"  {json.dumps(asdict(interval))}" for interval in intervals)
        INTERVALS_PATH.write_text(f"[\n{lines}\n]\n")
        print(lines)

    def run_flags(self) -> None:
        scored: dict[str, list[ScoredVisit]] = {name: [] for name in self._controls}
        for fold in range(_FOLD_COUNT):
            reference = merge_intervals(
                [
                    fit_intervals(
                        [v for index, v in enumerate(visits) if index % _FOLD_COUNT != fold]
                    )
                    for visits in self._controls.values()
                ]
            )
            for name, visits in self._controls.items():
                scored[name] += [(v, reference) for v in visits[fold::_FOLD_COUNT]]
        reference = merge_intervals([fit_intervals(visits) for visits in self._controls.values()])
        patients = self._assess_rows("pvqd", self._sessions.query("cape_v_severity > 50"))
        coswara = pd.read_csv(self.corpora / "coswara/recordings.csv")
        coswara = coswara.assign(
            path=[str(self.corpora / "coswara" / name) for name in coswara.path],
            visit=coswara.speaker,
            gender=coswara.sex,
        )
        phones = self._assess_rows("coswara", coswara)
        others = {"PVQD patients": patients, "Coswara": phones, "its odd half": phones[1::2]}
        scored |= {name: [(v, reference) for v in others[name]] for name in others}
        print_row(
            "speakers", "count", "any flag", "most flagged measure", "withheld", "out of scope"
        )
        for name, visits in scored.items():
            print_flag_rates(name, visits)

    def run_bandwidth(self) -> None:
        paths = sorted(self.corpora.glob("svd-native/*.wav"))
        svd = self._svd[self._svd.visit.isin(path.stem.partition("-")[0] for path in paths)]
        svd = svd[svd.audio_type.isin(["vowel_a", "phrase"])]
        names = sorted(path.stem for path in self.corpora.glob("pvqd-native/*.flac"))
        pvqd = self._sessions[self._sessions.visit.isin(names)].iloc[: self.size]
        for corpus, rows, native_names in (
            ("svd", svd, [f"{Path(path).stem}.wav" for path in svd.path]),
            ("pvqd", pvqd, [f"{name}.flac" for name in pvqd.visit]),
        ):
            native_paths = [str(self.corpora / f"{corpus}-native" / name) for name in native_names]
            copies = self._assess_rows(corpus, rows)
            natives = self._assess_rows(f"native-{corpus}", rows.assign(path=native_paths))
            count, differences = 0, []
            for copy, native in zip(copies, natives, strict=True):
                checks = {check.definition.key: check for check in check_references(copy)}
                flags = [{flag.definition.key for flag in find_flags(v)} for v in (copy, native)]
                count += len(checks)
                differences += [checks.get(key, key) for key in flags[0] ^ flags[1]]
            print(f"{corpus}: {len(differences)} of {count} flags differ, in {len(copies)} visits")
            for check in differences:
                print("   ", check if isinstance(check, tuple) else (check.value, check.interval))

    def run_changes(self) -> None:
        sessions = self._sessions.iloc[: self.size]
        originals = self._assess_rows("pvqd", sessions, is_held_out=False)
        print_row("second visit", "speakers", "improved or worsened", "not_comparable outcomes")
        for name, transform in {
            "room": partial(simulate_room, corpora=self.corpora),
            "gain": change_gain_and_pauses,
        }.items():
            cases = {
                f"{name}-{row.visit}": partial(transform, row.path, seed=seed)
                for seed, row in enumerate(sessions.itertuples())
            }
            pairs = zip(originals, self._assess_cases(cases), strict=True)
            outcomes = [[c.since_baseline.outcome for c in compare_visits(pair)] for pair in pairs]
            counts = Counter(itertools.chain(*outcomes))
            false_count = sum(not {"improved", "worsened"}.isdisjoint(row) for row in outcomes)
            print_row(
                name, len(outcomes), false_count, f"{counts['not_comparable']} of {counts.total()}"
            )
        self._check_true_changes()

    def run_error(self) -> None:
        sessions = self._sessions.iloc[: self.size]
        half_cases = {
            f"half{half}-{row.visit}": partial(list, split_tasks(row.path, visit, half))
            for row, visit in zip(
                sessions.itertuples(), self._assess_rows("pvqd", sessions), strict=True
            )
            for half in (0, 1)
        }
        halves = list(itertools.batched(self._assess_cases(half_cases), 2, strict=True))
        rows = self._svd[self._svd.audio_type.isin(["vowel_a", "phrase"])]
        visits = rows.drop_duplicates("visit").assign(day=lambda table: pd.to_datetime(table.date))
        groups = visits.sort_values("day").groupby(["speaker", "label"])
        visits["earlier"] = groups.visit.shift().where(
            groups.day.diff().dt.days <= _MAX_RETEST_DAYS
        )
        pairs = visits.dropna(subset="earlier")
        rows = rows[rows.visit.isin([*pairs.visit, *pairs.earlier])]
        results = dict(zip(rows.visit.unique(), self._assess_rows("retest", rows), strict=True))
        retests = [(results[row.earlier], results[row.visit]) for row in pairs.itertuples()]
        print_row(
            "task", "measure", "pairs", "within a session", "pairs", "between visits", "in use"
        )
        for definition in MEASURE_DEFINITIONS:
            if definition.detectable_change is None:
                continue
            cells = []
            for visit_pairs in (halves, retests):
                values = np.array(
                    [[v.result.get_value(*definition.key) for v in p] for p in visit_pairs], float
                )
                differences = np.abs(np.diff(np.log(values) if definition.is_ratio else values))
                differences = differences[np.isfinite(differences)]
                # Many of SVD's patients were in treatment, so the median keeps out true changes.
                limit = _MEDIAN_TO_95_PERCENT * np.median(differences)
                limit = np.quantile(differences, 0.95) if visit_pairs is halves else limit
                cells += [
                    len(differences),
                    f"{np.exp(limit) if definition.is_ratio else limit:.2f}",
                ]
            print_row(*definition.key, *cells, definition.detectable_change)

    def _check_true_changes(self) -> None:
        """Compare every two measured sessions of one site whose ratings are 30 or more apart."""
        is_control = (self._sessions.label == "healthy") & (self._sessions.cape_v_severity < 20)
        is_sampled = np.arange(len(self._sessions)) < (self.size or len(self._sessions))
        rows = self._sessions[is_control | (self._sessions.cape_v_severity > 50) | is_sampled]
        rated = zip(rows.site, rows.cape_v_severity, self._assess_rows("pvqd", rows), strict=True)
        outcomes = Counter(
            change.since_baseline.outcome
            for first, second in itertools.permutations(rated, 2)
            if first[0] == second[0] and second[1] - first[1] >= 30
            for change in compare_visits([first[2], second[2]])
            if change.definition.column == "severity"
        )
        print(f"Pairs of {len(rows)} sessions, the second rated worse: {dict(outcomes)}")

    @cached_property
    def _sessions(self) -> pd.DataFrame:
        return read_sessions(self.corpora)

    @cached_property
    def _svd(self) -> pd.DataFrame:
        return read_recordings(self.corpora, "svd")

    @cached_property
    def _controls(self) -> dict[str, list[Visit]]:
        """One visit of each healthy adult who recorded both tasks."""
        svd = self._svd[(self._svd.label == "healthy") & (self._svd.age >= MIN_ADULT_AGE)]
        svd = svd[svd.audio_type.isin(["vowel_a", "phrase"])]
        visits = svd[svd.duplicated("visit")].drop_duplicates("speaker").visit
        visits = visits.sample(frac=1, random_state=0).iloc[: self.size]
        pvqd = self._sessions.query("label == 'healthy' and cape_v_severity < 20")
        return {
            "PVQD controls": self._assess_rows("pvqd", pvqd),
            "SVD controls": self._assess_rows("svd", svd[svd.visit.isin(visits)]),
        }

    def _assess_rows(
        self, prefix: str, rows: pd.DataFrame, is_held_out: bool = True
    ) -> list[Visit]:
        groups = dict(list(rows.groupby("visit", sort=False)))
        visits = self._assess_cases({f"{prefix}-{n}": list_requests(groups[n]) for n in groups})
        held_out = {}
        if self.ratings and is_held_out and "pvqd" in prefix:
            table = pd.read_parquet(self.ratings).query(
                "target == 'cape_v_severity' and evaluation == 'test' and system == 'encoder_only'"
            )
            held_out = table.groupby("speaker").prediction.mean().to_dict()
        for visit, group in zip(visits, groups.values(), strict=True):
            visit.sex, visit.age = group.gender.iloc[0], group.age.iloc[0]
            for task in visit.result.tasks:
                if held_out and "severity" in task.values:
                    task.values["severity"] = held_out[group.speaker.iloc[0]]
        return visits

    def _assess_cases(self, cases: Mapping[str, RequestFactory]) -> list[Visit]:
        return [Visit(result) for result in assess_cases(cases, self.cache).values()]


def merge_intervals(groups: Sequence[Sequence[ReferenceInterval]]) -> tuple[ReferenceInterval, ...]:
    """Return the widest limits of the corpora's intervals `groups`, so that each is covered."""
    merged: dict[tuple[str, str, str], ReferenceInterval] = {}
    for interval in itertools.chain(*groups):
        key = interval.audio_type, interval.column, interval.sex
        if (other := merged.setdefault(key, interval)) is not interval:
            merged[key] = replace(
                interval,
                lower=None
                if None in (interval.lower, other.lower)
                else min(interval.lower, other.lower),
                upper=None
                if None in (interval.upper, other.upper)
                else max(interval.upper, other.upper),
                speaker_count=interval.speaker_count + other.speaker_count,
            )
    return tuple(merged.values())


def print_flag_rates(name: str, scored: Sequence[ScoredVisit]) -> None:
    """Print how many of `scored` have flags, and the shares of the flagged measures left out."""
    visits = [visit for visit, _ in scored]
    checks = [check_references(*pair) for pair in scored]
    flags = [[check.definition.key for check in group if check.direction] for group in checks]
    (key, count), *_ = Counter(itertools.chain(*flags)).most_common(1) or [(("none",), 0)]
    values = [visit.result.get_value(*key) for visit in visits for key in FLAGGED_MEASURES]
    withheld_share = values.count(None) / len(values)
    checked_share = sum(map(len, checks)) / len(values)
    print_row(
        *(name, len(visits), f"{np.mean([bool(keys) for keys in flags]):.0%}"),
        f"{' '.join(key)}: {count / len(visits):.0%}",
        *(f"{withheld_share:.0%}", f"{1 - withheld_share - checked_share:z.0%}"),
    )


def split_tasks(path: str, visit: Visit, half: int) -> list[RecordingRequest]:
    """Return the first (0) or second (1) `half` of each task that `visit` measured in `path`."""
    return [
        RecordingRequest(
            path, task.audio_type, *np.linspace(*task.segment, 3)[half : half + 2], channel=0
        )
        for task in visit.result.tasks
        if task.segment
    ]


def main() -> None:
    """Run the benchmark that the command line names."""
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("benchmark", choices=["fit", "flags", "bandwidth", "changes", "error"])
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("results/clinical_cache"))
    parser.add_argument("--size", type=int, help="the size of each sample; by default, all")
    parser.add_argument("--ratings", type=Path, help="held-out severity estimates of PVQD")
    options = vars(parser.parse_args())
    name = options.pop("benchmark")
    getattr(Benchmarks(**options), f"run_{name}")()


if __name__ == "__main__":
    main()
